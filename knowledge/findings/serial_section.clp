(defrule serial-section
  (declare (salience 20))
  (run (wall ?wall))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "excess") (alone 1.0) (who ?who) (how-many ?threads)
                   (function ?function&~"") (seats ?seats) (work-share ?work) (fault-share ?faults) (from ?from) (to ?to))
  (or (test (>= ?work 0.3))
      (and (test (>= (+ ?work ?faults) 0.5)) (not (finding (kind "page_faults")))))
  =>
  (assert (finding (candidate ?id) (kind "serial_section") (rule "serial-section")
    (summary (str-cat (either (= ?threads 1) (capital ?who) "One thread") " works alone while the team has nothing to do."))
    (remedy (str-cat "Running that section on all " (count ?seats) " threads"))
    (explanation (str-cat (who-waits ?c) "."))
    (lead-in "The serial time goes to:")
    (advice (str-cat "split the work of " ?function " among the threads"
                     (if (< ?to (* 0.9 ?wall))
                       then (either (< ?from (* 0.1 ?wall)) ", or start them on the first part of its output while it goes on." ".")
                       else (either (> ?from (* 0.1 ?wall)) ", or let each handle its own results before it ends."
                                                            ", or overlap it with their next step.")))))))
