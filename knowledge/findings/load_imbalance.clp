(deffunction is-core-speed-noise (?c)
  (and (> (slot-of ?c likeness) ?*same-work*) (> (slot-of ?c early-share) (- 1 (either (= (slot-of ?c imported) 1) ?*traced-speed-noise* ?*core-speed-noise*)))))

(deffunction schedule-advice (?construct ?function ?moves)
  (if (eq ?construct "schedule(static)") then
    (return (str-cat "the iterations are split in fixed blocks. Give the loop schedule(dynamic), with a chunk size if they are short"
                     (either ?moves "." ", or schedule(static,1) if their cost changes steadily."))))
  (if (eq ?construct "for") then
    (return "if this is a loop with the default schedule, give it schedule(dynamic). If it has that already, lower its chunk size."))
  (if (eq ?construct "schedule(runtime)") then
    (return "the loop has schedule(runtime), so set OMP_SCHEDULE=dynamic, or give it a smaller chunk size there."))
  (if (eq ?construct "schedule(guided)") then
    (return "schedule(guided) hands out its largest chunks first. Use schedule(dynamic), or put the costly iterations last."))
  (if (eq ?construct "schedule(dynamic)") then
    (return "one chunk outlasts the rest. Lower the chunk size in schedule(dynamic), split the longest iterations, or start with them."))
  (if (eq ?construct "teams") then
    (return (str-cat "omp distribute gives each team a fixed block. Give it dist_schedule(static,1) if the iterations' cost changes "
                     "steadily, or use omp parallel for with schedule(dynamic).")))
  (if (eq ?construct "sections") then
    (return (str-cat "one section outlasts the rest. Split " ?function " into more sections, or use omp task.")))
  (if (has ?construct "task") then
    (return (str-cat "split the longest tasks in " ?function " (grainsize, for a taskloop), create them first, and check that no "
                     "depend clause orders more than it must.")))
  (str-cat "give the other threads work beside " ?function " with nowait, or share it out with omp for."))

(deffunction balance-advice (?c ?moves)
  (bind ?function (slot-of ?c function))
  (bind ?seats (slot-of ?c seats))
  (bind ?unit (slot-of ?c unit))
  (bind ?late (slot-of ?c how-many))
  (if (neq (slot-of ?c construct) "") then (return (schedule-advice (slot-of ?c construct) ?function ?moves)))
  (if ?moves then
    (return (str-cat "no fixed split will help. Cut the work of " ?function " into small pieces that any idle " ?unit " can take, largest first"
                     (either (eq ?unit "rank") ", or rebalance as the load moves." "."))))
  (bind ?share (/ (- ?seats (either (and (eq ?unit "rank") (< ?late ?seats)) ?late 1)) ?seats))
  (str-cat "move " (either (>= ?share 0.95) "nearly all" (str-cat "about " (either (= ?share 0.5) "half" (percent ?share)))) " of that extra work to "
           (either (eq ?unit "rank") (str-cat (slot-of ?c waiters) ", by changing how the data is divided.")
                   (str-cat "the other " (either (= ?seats 2) "thread" "threads") ", or hand it out in small pieces as threads fall idle."))))

(defrule load-imbalance
  (declare (salience 10))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "excess") (alone 0.0) (who ?who) (how-many ?threads)
                   (waiters ?waiters) (function ?function&~"") (work-share ?work) (fault-share ?faults)
                   (top-location-share ?top) (symptom-call ?call) (unit ?unit))
  (test (not (is-core-speed-noise ?c)))
  (or (test (>= ?work 0.3))
      (and (test (>= (+ ?work ?faults) 0.5)) (not (finding (kind "page_faults")))))
  =>
  (bind ?moves (and (> ?threads 1) (< ?top 0.8)))
  (assert (finding (candidate ?id) (kind "load_imbalance") (rule "load-imbalance")
    (summary (if ?moves then (str-cat "The work is uneven, and the " ?unit " with the most keeps changing.")
              else (str-cat (capital ?who) (plural ?threads " has" " have") " more work than "
                            (either (and (> ?threads 1) (eq ?unit "thread")) "the others" ?waiters) ".")))
    (remedy "Sharing it evenly")
    (explanation (str-cat (who-waits-for-this ?c) (either (eq ?call "") "" " That call is not the cause.")))
    (lead-in (str-cat (either (or ?moves (> ?threads 1)) (str-cat "The late " ?unit) (capital ?who)) "'s extra time goes to:"))
    (advice (balance-advice ?c ?moves)))))
