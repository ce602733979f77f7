(deffunction is-core-speed-noise (?c)
  (and (> (slot-of ?c likeness) ?*same-work*) (> (slot-of ?c early-share) (- 1 ?*core-speed-noise*))))

(defrule load-imbalance
  (declare (salience 10))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "excess") (alone 0.0) (who ?who) (how-many ?threads)
                   (waiters ?waiters) (function ?function&~"") (seats ?seats) (work-share ?work) (fault-share ?faults)
                   (top-location-share ?top) (symptom-call ?call))
  (test (not (is-core-speed-noise ?c)))
  (or (test (>= ?work 0.3))
      (and (test (>= (+ ?work ?faults) 0.5)) (not (finding (kind "page_faults")))))
  =>
  (bind ?moves (and (> ?threads 1) (< ?top 0.8)))
  (assert (finding (candidate ?id) (kind "load_imbalance") (rule "load-imbalance")
    (summary (if ?moves then "The work is uneven, and the thread with the most keeps changing."
              else (str-cat (capital ?who) (plural ?threads " has" " have") " more work than "
                            (either (> ?threads 1) "the others" ?waiters) ".")))
    (remedy "Sharing it evenly")
    (explanation (str-cat (who-waits ?c) "." (either (eq ?call "") "" " That call is not the cause.")))
    (lead-in (str-cat (either (or ?moves (> ?threads 1)) "The late thread" (capital ?who)) "'s extra time goes to:"))
    (advice (if ?moves
              then (str-cat "no fixed split will help. Cut the work of " ?function " into small pieces that any idle thread can take, "
                            "largest first.")
              else (str-cat "move about " (either (= ?seats 2) "half" (percent (/ (- ?seats 1) ?seats))) " of that extra work to the other " (either (= ?seats 2) "thread" "threads")
                            ", or hand it out in small pieces as threads fall idle."))))))
