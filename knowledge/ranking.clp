; What all findings share: the noise floor, one finding for each cause, and the interval.
;
; Kinds overlap, so the rules in findings/ fire in the order of their salience, and a later kind gives way to an earlier:
;   90 oversubscription  80 fine_granularity of a queue  70 lock_contention, transaction_conflict
;   60 blocking_call     55 false_sharing, true_sharing
;   50 page_faults       40 fine_granularity             35 communication    30 slow_stage
;   20 serial_section    10 load_imbalance

(defrule above-noise-floor
  (declare (salience 100))
  (run (wall ?wall) (imported ?imported))
  (candidate (id ?id) (gain ?gain&:(>= ?gain (max (either (= ?imported 1) ?*least-traced-gain* ?*least-gain*) (* ?*least-gain-share* ?wall))))
             (shape ?shape) (function ?function))
  ; Nothing says whether two threads run the same generated code, or whether a hand-over between them is really a lock.
  (test (not (and (or (eq ?shape "stage") (eq ?shape "excess")) (eq ?function "(generated code)"))))
  =>
  (assert (worthwhile (candidate ?id))))

; A thread that is slowed by a lock, a call or faults also arrives late, or makes its stage slow. That is the same cause.
(defrule one-cause-one-finding
  (declare (salience 5))
  (finding (candidate ?root) (kind "lock_contention"|"transaction_conflict"|"false_sharing"|"true_sharing"|"page_faults"|"fine_granularity"|"oversubscription"))
  (candidate (id ?root) (function ?function) (symptom-place ?place) (gain ?gain))
  ?echo <- (finding (candidate ?other) (kind "load_imbalance"|"serial_section"))
  (candidate (id ?other) (function ?its-function) (symptom-place ?its-place) (gain ?less&:(< ?less ?gain)))
  (test (or (eq ?function ?its-function) (eq ?place ?its-place)))
  ?worthwhile <- (worthwhile (candidate ?other))
  =>
  (retract ?worthwhile ?echo))

; Workers that wait for one another also keep their coordinator waiting, to which one of them seems to work alone.
(defrule uneven-workers-are-no-serial-section
  (declare (salience 5))
  (finding (candidate ?root) (kind "load_imbalance"))
  (candidate (id ?root) (function ?function) (who ?who) (how-many ?workers&:(> ?workers 1)) (gain ?gain))
  ?echo <- (finding (candidate ?other) (kind "serial_section"))
  (candidate (id ?other) (function ?function) (who ?who) (gain ?similar&:(< ?similar (* 2 ?gain))))
  ?worthwhile <- (worthwhile (candidate ?other))
  =>
  (retract ?worthwhile ?echo))

; Beside a slow stage every item costs a wake-up, which stops once the stage keeps pace.
(defrule wake-ups-follow-from-slow-stage
  (declare (salience 5))
  (finding (candidate ?root) (kind "slow_stage"))
  (candidate (id ?root) (gain ?gain))
  ?echo <- (finding (candidate ?other) (kind "fine_granularity"))
  (candidate (id ?other) (gain ?less&:(< ?less ?gain)))
  ?worthwhile <- (worthwhile (candidate ?other))
  =>
  (retract ?worthwhile ?echo))

; Half of a set is no use.
(defrule set-stands-or-falls-together
  (declare (salience 4))
  (candidate (id ?id) (is-hidden 1.0))
  ?finding <- (finding (candidate ?id))
  ?worthwhile <- (worthwhile (candidate ?id))
  (partner (candidate ?id) (other ?other))
  (not (finding (candidate ?other)))
  =>
  (retract ?worthwhile ?finding))

; The interval is a judgement, not a confidence interval. It widens with what the replay could not reproduce, with
; what was folded, with what was not recorded or not replayed, and with waits whose cause the trace does not give.
(defrule give-interval
  (declare (salience -5))
  (run (wall ?wall) (replay-error ?error) (coverage ?coverage) (replayed ?replayed) (unknown-share ?unknown) (exported ?exported)
       (attached ?attached))
  ?finding <- (finding (candidate ?id) (low nil))
  (candidate (id ?id) (gain ?gain) (folded-share ?folded) (shape ?shape))
  =>
  (bind ?width (+ (* 0.025 ?wall) (* ?gain (+ 0.05 (min ?error 0.5) (* 0.1 ?folded) (* 0.1 (- 1 ?coverage))
                                              (* 0.1 (max 0 (- 1 ?replayed))) ?unknown (* 0.25 ?exported) (* 0.15 ?attached)
                                              (either (eq ?shape "sharing") 0.2 0)))))
  (modify ?finding (low (max 0.0 (- ?gain ?width))) (high (max ?gain (min ?wall (+ ?gain ?width))))))
