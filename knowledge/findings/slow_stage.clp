; A stage with a thread for every core is the program's parallel work, not a fault. Nor does a stage set the pace if
; nearly all the waiting for it passes on to something that it waits for itself.
(defrule slow-stage
  (declare (salience 30))
  (run (cores ?cores))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "stage") (seats ?seats&:(< ?seats ?cores)) (who ?who) (unit ?unit) (function ?function)
                   (load ?load) (next-load ?next) (blocking-share ?blocking) (fault-share ?faults) (gain ?gain)
                   (lost ?lost) (waited ?waited&:(< ?waited (* 8 ?lost))))
  (test (< ?next (* ?load (- 1 ?*core-speed-noise*))))
  (not (and (finding (kind "blocking_call"|"lock_contention")) (test (> ?blocking 0.5))))
  (not (and (finding (kind "page_faults")) (test (> ?faults 0.5))))
  (not (and (finding (candidate ?other) (kind "fine_granularity"|"lock_contention"))
            (candidate (id ?other) (gain ?more&:(> ?more ?gain)))))
  ; Work under a contended lock comes first, and a lock that is nearly always held has all the work under it.
  (not (and (finding (candidate ?lock) (kind "lock_contention"))
            (candidate (id ?lock) (gain ?some&:(> (* 2 ?some) ?gain)) (function ?held) (held-share ?share))
            (test (or (eq ?held ?function) (> ?share 0.8)))))
  =>
  (bind ?times (/ ?load (max ?next 1e-6)))
  (bind ?needed (integer (+ (* ?seats ?times) 0.75)))
  (assert (finding (candidate ?id) (kind "slow_stage") (rule "slow-stage")
    (summary (str-cat "The stage on " ?who " is slower than the rest of its pipeline."))
    (remedy "Making it keep pace with the next slowest")
    (explanation (str-cat (who-waits ?c) ". The stage is busy for " (seconds ?load) (plural ?seats "" (str-cat " on each " ?unit))
                          ", and the next slowest for " (seconds ?next) "."))
    (lead-in "Its time goes to:")
    (advice (str-cat "keeping pace means making this stage " (format nil "%.1f" ?times) " times as fast, or running it on "
                     ?needed " " ?unit "s."
                     (either (> ?needed ?cores)
                             (str-cat " This run had " (cores ?cores) ", so more " ?unit "s alone would speed the stage up at most "
                                      (format nil "%.1f" (/ ?cores ?seats)) " times.")
                             ""))))))
