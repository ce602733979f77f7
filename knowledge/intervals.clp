; The interval around a gain is meant to hold the real gain 8 times in 10. Its parts are taken to be independent, so they
; add as squares. Each is a half-width at that level.

(defglobal
  ; A normal error is within this many standard deviations 8 times in 10.
  ?*deviations* = 1.28
  ; Of the run: two runs of one program differ by about this.
  ?*interval-of-run* = 0.025
  ; The rest are shares of the gain. No one part is taken to be more than this.
  ?*widest-part* = 0.5
  ; Steps that differ by more than this do so by design, and would again in another run.
  ?*widest-unsteadiness* = 0.1
  ; If all of it were folded, or outside the recorded windows, or outside the replayed ones.
  ?*interval-of-coverage* = 0.1
  ; Of the share that measuring took. The replay leaves that out, but not how it changed the order of events.
  ?*interval-of-overhead* = 0.5
  ; An export has no dependencies but its waits, and an attached program only samples of those.
  ?*interval-of-export* = 0.25
  ?*interval-of-attaching* = 0.15
  ; Looks and samples give a wait's length only roughly, and its other end by inference.
  ?*interval-of-inference* = 0.1)

; How far real fixes have fallen `below` and `above` the replay, as shares of the gain. They are from the examples and
; the scoreboard's open cases. A fix that also spares what the replay takes for work may gain a share of the `rest` of the run.
(deftemplate model-error (slot kind) (slot below) (slot above) (slot rest (default 0.0)))

(deffacts model-errors
  ; No real division is even, and cores are slower when all are busy.
  (model-error (kind "load_imbalance") (below 0.22) (above 0.08))
  (model-error (kind "serial_section") (below 0.22) (above 0.08))
  (model-error (kind "idle_cores") (below 0.28) (above 0.05))
  (model-error (kind "no_overlap") (below 0.15) (above 0.08))
  (model-error (kind "slow_stage") (below 0.1) (above 0.08))
  ; Whatever takes a lock's place has a cost of its own.
  (model-error (kind "lock_contention") (below 0.22) (above 0.08))
  (model-error (kind "transaction_conflict") (below 0.1) (above 0.08))
  (model-error (kind "blocking_call") (below 0.08) (above 0.08))
  ; What takes the place of the host's code is never free.
  (model-error (kind "starved_device") (below 0.25) (above 0.05))
  (model-error (kind "polling") (below 0.12) (above 0.12))
  (model-error (kind "communication") (below 0.15) (above 0.08))
  (model-error (kind "fine_granularity") (below 0.12) (above 0.05) (rest 0.4))
  (model-error (kind "wakeups") (below 0.12) (above 0.05) (rest 0.2))
  (model-error (kind "oversubscription") (below 0.2) (above 0.05) (rest 0.35))
  (model-error (kind "page_faults") (below 0.08) (above 0.05))
  ; These come from a calibration, or from another run.
  (model-error (kind "false_sharing") (below 0.2) (above 0.2) (rest 0.5))
  (model-error (kind "true_sharing") (below 0.2) (above 0.2) (rest 0.5))
  (model-error (kind "work_inflation") (below 0.3) (above 0.2)))

(defglobal
  ; For a kind that a user's rule has added.
  ?*usual-model-error* = 0.1
  ; The share of the rest of the run that a gain of "at least" may reach.
  ?*rest-beyond-least* = 0.6)

; Reused memory is also warm in the caches. Fewer calls and flushes take their callers' own work, and others' waits, with them.
; The data under a briefly held lock moves between the cores with it.
(deffunction gains-more (?kind ?c)
  (or (and (eq ?kind "page_faults") (neq (slot-of ?c pattern) "" "first touch"))
      (member$ (slot-of ?c shape) (create$ "small-io" "starts"))
      (and (eq ?kind "fine_granularity") (member$ (slot-of ?c object-type) (create$ "eventfd" "pipe" "socket")))
      (and (eq (slot-of ?c shape) "lock") (> (slot-of ?c takings) ?*many-calls*) (< 0 (slot-of ?c mean-hold) ?*brief-hold*)
           (neq (slot-of ?c object-type) "interpreter lock"))
      (and (eq ?kind "blocking_call") (has (slot-of ?c call) "sync"))))

; Of an amount that only samples give.
(deffunction sampling-error (?c ?run)
  (if (and (= (slot-of ?run attached) 0) (not (member$ (slot-of ?c shape) (create$ "spin" "sharing" "read-lock" "inflation"))))
    then (return 0))
  (bind ?cpu (max 1e-9 (* (slot-of ?run wall) (slot-of ?run busy-cores))))
  (/ ?*deviations* (sqrt (max 1 (* (slot-of ?run samples) (min 1 (/ (slot-of ?c lost) ?cpu)))))))

; The square of all that is unsure about this run, as opposed to the model.
(deffunction squared-doubt (?c ?run)
  (bind ?sum (** (* ?*interval-of-run* (slot-of ?run span)) 2))
  (foreach ?part (create$
      (sampling-error ?c ?run)
      (min ?*widest-unsteadiness* (* ?*deviations* (slot-of ?c unsteadiness)))
      (* ?*interval-of-coverage* (+ (slot-of ?c folded-share) (- 1 (slot-of ?run coverage)) (max 0 (- 1 (slot-of ?run replayed)))))
      (* ?*interval-of-inference* (slot-of ?c inferred))
      (* ?*interval-of-overhead* (/ (slot-of ?run measuring) (max 1e-9 (* (slot-of ?run wall) (slot-of ?run busy-cores)))))
      (* ?*interval-of-export* (max (slot-of ?run exported) (- 1 (slot-of ?run has-dependencies))))
      (* ?*interval-of-attaching* (slot-of ?run attached))
      (slot-of ?run replay-error)
      (slot-of ?run unknown-share))
    (bind ?sum (+ ?sum (** (* (slot-of ?c gain) (min ?part ?*widest-part*)) 2))))
  ?sum)

; Without faster code, a stage that computes can only be given the cores that there are.
(deffunction least-stage-gain (?c ?run)
  (if (or (neq (slot-of ?c shape) "stage") (= (slot-of ?c only-spreads) 1) (< (slot-of ?c work-share) ?*mostly*)) then (return (slot-of ?c gain)))
  (* (slot-of ?run wall) (max 0 (- 1 (/ (slot-of ?run busy-cores) (slot-of ?run cores))))))

(defrule give-interval
  (declare (salience -5))
  ?run <- (run (wall ?wall))
  ?finding <- (finding (candidate ?id) (kind ?kind) (low nil))
  ?c <- (candidate (id ?id) (gain ?gain))
  =>
  (bind ?below ?*usual-model-error*)
  (bind ?above ?*usual-model-error*)
  (bind ?rest 0)
  (do-for-fact ((?e model-error)) (eq ?e:kind (either (= (slot-of ?c only-spreads) 1) "idle_cores" ?kind)) (bind ?below ?e:below) (bind ?above ?e:above) (bind ?rest ?e:rest))
  (bind ?is-least (gains-more ?kind ?c))
  (if ?is-least then (bind ?rest ?*rest-beyond-least*))
  (bind ?doubt (squared-doubt ?c ?run))
  (bind ?low (min (least-stage-gain ?c ?run) (- ?gain (sqrt (+ ?doubt (** (* ?below ?gain) 2))))))
  (bind ?high (+ ?gain (sqrt (+ ?doubt (** (* ?above ?gain) 2) (** (* ?rest (max 0 (- ?wall ?gain))) 2)))))
  (modify ?finding (low (max 0.0 ?low)) (high (max ?gain (min ?wall ?high))) (at-least (either ?is-least 1 0))))
