; Whether a slower core would look the same: the latecomer has a little more of all the same work.
(deffunction may-be-core-speed (?c)
  (and (> (slot-of ?c likeness) ?*same-work*)
       (> (slot-of ?c early-share) (- 1 (either (= (slot-of ?c imported) 1) ?*traced-speed-noise* ?*core-speed-noise*)))))

(deffunction has-many-steps (?c)
  (and (>= (slot-of ?c usual-excess) 0) (>= (slot-of ?c count) (* ?*least-steady-steps* (slot-of ?c waiter-count)))))

; An excess that stays with the same threads step after step, and that is more than the cores are built to differ by.
(deffunction is-steady (?c)
  (and (has-many-steps ?c)
       (>= (slot-of ?c least-excess) (* ?*steady-share* (slot-of ?c usual-excess)))
       (>= (slot-of ?c usual-excess) (* ?*steady-share* (- 1 (slot-of ?c early-share))))
       (any-factp ((?run run)) (> (slot-of ?c usual-excess) ?run:speed-spread))))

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
  (str-cat "move " (either (>= ?share ?*nearly-all*) "nearly all" (str-cat "about " (either (= ?share 0.5) "half" (percent ?share)))) " of that extra work to "
           (either (eq ?unit "rank") (str-cat (slot-of ?c waiters) ", by changing how the data is divided.")
                   (str-cat "the other " (either (= ?seats 2) "thread" "threads") ", or hand it out in small pieces as threads fall idle."))))

(defrule load-imbalance
  (declare (salience 10))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "excess") (alone 0.0) (who ?who) (how-many ?threads)
                   (waiters ?waiters) (function ?function&~"") (work-share ?work) (fault-share ?faults)
                   (top-location-share ?top) (symptom-call ?call) (unit ?unit))
  (not (finding (candidate ?id)))
  (test (or (not (may-be-core-speed ?c)) (is-steady ?c)))
  (or (test (>= ?work ?*least-work-share*))
      (and (test (>= (+ ?work ?faults) ?*mostly*)) (not (finding (kind "page_faults")))))
  =>
  (bind ?moves (and (> ?threads 1) (< ?top ?*fixed-latecomer*)))
  (assert (finding (candidate ?id) (kind "load_imbalance") (rule "load-imbalance")
    (summary (if ?moves then (str-cat "The work is uneven, and the " ?unit " with the most keeps changing.")
              else (str-cat (capital ?who) (plural ?threads " has" " have") " more work than "
                            (either (and (> ?threads 1) (eq ?unit "thread")) "the others" ?waiters) ".")))
    (remedy "Sharing it evenly")
    (explanation (str-cat (who-waits-for-this ?c) (either (eq ?call "") "" " That call is not the cause.")))
    (lead-in (str-cat (either (or ?moves (> ?threads 1)) (str-cat "The late " ?unit) (capital ?who)) "'s extra time goes to:"))
    (advice (balance-advice ?c ?moves)))))

(defrule excess-is-no-finding
  (declare (salience -3))
  (run (speed-spread ?spread))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "excess") (gain ?gain) (alone ?alone) (function ?function) (work-share ?work) (early-share ?early)
                   (no-core-share ?no-core) (blocking-share ?blocking) (fault-share ?faults))
  =>
  (bind ?more (str-cat "That is about " (percent (- 1 ?early)) " more of the same work"))
  (if (< ?work ?*least-work-share*) then
    (if (> ?no-core ?*mostly*) then (return (give-reason ?id "The lateness is mostly time with no core, and not more work.")))
    (if (> (+ ?blocking ?faults) ?*mostly*) then (return (give-reason ?id "The lateness is mostly I/O, sleep or page faults, which are judged by themselves.")))
    (if (= (slot-of ?c asks) 1) then (return (give-reason ?id "It is a client, and is busy with its requests meanwhile.")))
    (return (give-doubt ?id ?gain "The lateness is not more work, and Culprit cannot name what it is.")))
  (if (or (eq ?function "") (= ?alone 1)) then (return (give-doubt ?id ?gain "No sample shows what that time is spent on.")))
  (if (>= ?spread (* ?*steady-share* (- 1 ?early))) then
    (return (give-doubt ?id ?gain (str-cat ?more ", but these cores differ in speed by " (percent ?spread) ". Bind the threads to cores of one kind to tell."))))
  (give-reason ?id (str-cat ?more (either (has-many-steps ?c)
    ", which comes and goes during the run, as a core's speed does."
    ", in too few steps to tell from a slower core. If the same thread is late in every run, it has more work."))))

(defglobal
  ; Of the run. A pool's last task always ends a little after the others.
  ?*least-time-after-peers* = 0.25)

; Workers that just end, or that are watched by polling, leave no wait to follow.
(defrule last-worker-goes-on-alone
  (declare (salience -1))
  (run (wall ?wall))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "cores") (serves 0.0) (gain ?gain) (who ?who) (how-many ?many) (function ?function&~"")
             (after-peers ?alone&:(>= ?alone (* ?*least-time-after-peers* ?wall))))
  (not (and (finding (candidate ?other)) (candidate (id ?other) (gain ?more&:(> (* ?*comparable-gain* ?more) ?gain)))))
  =>
  (assert (finding (candidate ?id) (kind "load_imbalance") (rule "last-worker-goes-on-alone")
    (summary (str-cat (capital ?who) (plural ?many " has more work than the threads like it." " run one after another, while others like them have finished.")))
    (remedy "Sharing it evenly")
    (explanation (str-cat (plural ?many "It goes" "They go") " on alone for " (seconds ?alone) "."))
    (lead-in "The time goes to:")
    (advice (str-cat "cut the work of " ?function " into smaller pieces, and hand them out as threads fall idle, largest first.")))))
