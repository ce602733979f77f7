; What the reader of another tool's trace must know, and of calls whose other side is unknown.

(defglobal
  ; A replay of this share of the run lacks only what rounding loses.
  ?*fully-replayed* = 0.999)

(defrule only-a-profile
  (run (has-dependencies 0.0) (locations ?locations&:(> ?locations 0)) (remedy ?remedy))
  =>
  (assert (verdict (text "Only its profile can be given.")))
  (assert (note (order 15) (blinds 1)
    (text (str-cat "The trace has no dependencies between its locations, so waits are missing, and any cause is only inferred. " ?remedy)))))

(defrule empty-trace
  (run (has-dependencies 0.0) (locations 0.0))
  =>
  (assert (verdict (text "There is nothing in it to diagnose.")))
  (assert (note (order 15) (blinds 1)
    (text "The trace has no calls, so it has no profile and no dependencies. Have the tracer record when regions begin and end."))))

(defrule waits-without-cause
  (run (imported 1.0) (has-dependencies 1.0) (exported 0.0) (unknown-share ?share&:(> ?share ?*least-gain-share*)) (unknown-call ?call))
  =>
  (assert (note (order 33) (blinds 1)
    (text (str-cat (percent ?share) " of the time is in calls that may be waits, above all " ?call ", but the trace does not say for whom. "
                   "A loss there is not reported; 'culprit diagnose -- PROGRAM' would see it.")))))

(defrule mpi-without-cause
  (run (imported 0.0) (unknown-share ?share&:(> ?share ?*least-gain-share*)) (unknown-call ?call))
  =>
  (assert (note (order 33) (blinds 1)
    (text (str-cat "Up to " (percent ?share) " of a thread's time is in MPI calls that Culprit does not follow, above all in " ?call
                   ". That is not counted as work. It may be waiting, so a loss there is not reported; "
                   "time those calls with MPI_Wtime on each rank to see whether it is.")))))

(defrule only-flows-are-waits
  (declare (salience -10))
  (run (format "chrome") (has-dependencies 1.0) (exported 0.0) (gpus 0.0))
  (not (finding))
  =>
  (assert (note (order 33) (blinds 1)
    (text "Only the waits that flow events lead to are known. Any other time in a slice counts as work, and between slices as idle."))))

(defrule gains-are-of-the-span
  (account (combined-gain ?gain&:(> ?gain 0)))
  (run (wall ?wall) (span ?span&:(< ?span (* (- 1 ?*notable-share*) ?wall))) (gpus ?gpus))
  =>
  (assert (note (order 14)
    (text (str-cat "Losses are judged against the " (seconds ?span)
                   (either (> ?gpus 0) " after the warm-up" " between MPI_Init and MPI_Finalize")
                   ", as the efficiencies are. Of that, fixing them would save " (percent (min 1 (/ ?gain (max ?span 1e-9)))) ".")))))

(defrule no-functions
  (run (gpus 0.0))
  (finding (candidate ?id))
  (candidate (id ?id) (is-outside 1.0))
  =>
  (assert (note (order 60)
    (text "That work is in none of the trace's regions, so no function can be named. Instrument or sample the program's own code too."))))

(defrule devices-in-profile-only
  (run (has-dependencies 1.0) (devices ?devices&:(> ?devices 0)))
  =>
  (assert (note (order 61)
    (text (str-cat (count ?devices) " accelerator or metric " (plural ?devices "location is" "locations are")
                   " in the profile only. A wait for an accelerator counts as work.")))))

(defrule sampled-replay
  (run (has-dependencies 1.0) (replayed ?share&:(< ?share ?*fully-replayed*)))
  (exists (finding))
  =>
  (assert (note (order 62)
    (text (str-cat "Waits and causes are of the whole trace. Gains come from replaying " (percent ?share) " of it, in windows spread over the run.")))))

(defrule from-an-export
  (run (exported 1.0))
  (exists (finding))
  =>
  (assert (note (order 63)
    (text "This is an export. Its waits are exact, but its causes and gains are rougher than those of the original."))))
