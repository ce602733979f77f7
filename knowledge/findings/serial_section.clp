(deffunction serial-advice (?c ?wall)
  (bind ?function (slot-of ?c function))
  (bind ?construct (slot-of ?c construct))
  (bind ?starts-late (> (slot-of ?c from) (* ?*edge-of-run* ?wall)))
  (bind ?module (slot-of ?c module))
  (if (and (has ?module ".so") (neq (slot-of ?c symptom-module) "" ?module) (neq (slot-of ?c unit) "rank")) then
    (return (str-cat ?function " is in " ?module ", and uses one thread. Call it on separate parts of the data from several threads, "
                     "overlap it with other work, or choose a setting or a library that does it faster.")))
  (if (eq ?construct "parallel") then
    (return (str-cat ?function " runs outside any parallel region. Put its loop under omp parallel for.")))
  (if (eq ?construct "single") then
    (return (str-cat "replace omp single with omp for around the loop in " ?function ", or add nowait if the others need not wait for it.")))
  (if (has ?construct "task") then
    (return (str-cat "only one task is ready at a time. Split " ?function " into several, or loosen the depend clauses and "
                     "taskwaits that order them.")))
  (if (neq ?construct "") then
    (return (str-cat "one thread has all of " ?function ". Share it out with omp for, with collapse if the loop has too few iterations, "
                     "or a smaller chunk size in its schedule clause.")))
  (if (eq (slot-of ?c unit) "rank") then
    (return (str-cat "divide the work of " ?function " among the ranks"
                     (either (or (has (slot-of ?c symptom-call) "Wait") (has (slot-of ?c symptom-call) "Test"))
                             (str-cat ", or give the others work to do before their " (slot-of ?c symptom-call) ".")
                             ", or let the others go on meanwhile with a non-blocking call."))))
  (if (and (> (slot-of ?c how-many) 1) (< (slot-of ?c top-location-share) ?*fixed-latecomer*)) then
    (return (str-cat "the threads take turns in " ?function ", as in a pool that is given one job at a time. Start it for several "
                     "parts of the input before waiting for any.")))
  (str-cat "split the work of " ?function " among the threads"
           (if (< (slot-of ?c to) (* (- 1 ?*edge-of-run*) ?wall))
             then (either ?starts-late "." ", or start them on the first part of its output while it goes on.")
             else (either ?starts-late ", or let each handle its own results before it ends." ", or overlap it with their next step."))))

(defrule serial-section
  (declare (salience 20))
  (run (wall ?wall) (cores ?cores) (busy-cores ?busy))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "excess") (alone 1.0) (who ?who) (how-many ?threads) (unit ?unit)
                   (function ~"") (seats ?seats) (work-share ?work) (fault-share ?faults))
  (not (finding (candidate ?id)))
  (or (test (>= ?work ?*least-work-share*))
      (and (test (>= (+ ?work ?faults) ?*mostly*)) (not (finding (kind "page_faults")))))
  =>
  (assert (finding (candidate ?id) (kind "serial_section") (rule "serial-section")
    (summary (str-cat (either (= ?threads 1) (capital ?who) (str-cat "One " ?unit)) " works alone while "
                      (str-cat "the other " ?unit (either (= ?seats 2) " has" "s have")) " nothing to do."))
    (remedy (str-cat "Running that section on " (either (and (> ?seats ?cores 1) (> ?busy ?*saturated*))
                                                          (all-of ?cores "cores") (all-of ?seats (str-cat ?unit "s")))))
    (explanation (who-waits-for-this ?c))
    (lead-in "The serial time goes to:")
    (advice (serial-advice ?c ?wall)))))
