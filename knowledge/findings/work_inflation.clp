(defrule work-inflation
  (declare (salience 45))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "inflation") (inflation ?times) (function ?function) (lost ?lost))
  =>
  (assert (finding (candidate ?id) (kind "work_inflation") (rule "work-inflation")
    (summary (str-cat "The same work takes " (format nil "%.1f" ?times) " times as long beside other work as it does alone."))
    (remedy "Running it as fast as it does alone")
    (explanation (str-cat "Nobody waits. The cores share something, such as memory bandwidth, a cache or one physical core, and lose "
                          (seconds ?lost) " by it."))
    (lead-in "The extra time is in:")
    (advice (str-cat "make " ?function " move less data: work in blocks that fit a core's cache, or fuse its passes. Give each thread a "
                     "physical core (OMP_PLACES=cores), and check that all of them flush denormals alike. Fewer threads may be as fast.")))))
