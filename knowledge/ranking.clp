; What all findings share: the noise floor, and one finding for each cause.
;
; Kinds overlap, so the rules in findings/ fire in the order of their salience, and a later kind gives way to an earlier:
;   90 oversubscription  85 wakeups, no_overlap, pickling 80 fine_granularity of a queue
;   70 lock_contention, transaction_conflict             63 polling, fine_granularity of I/O
;   60 blocking_call     55 false_sharing, true_sharing  50 page_faults      45 work_inflation
;   40 fine_granularity  35 communication                30 slow_stage
;   20 serial_section    10 load_imbalance               -1 and -2 idle_cores
; At -3 each kind's file says why its other candidates are dismissed, and at -4 this one speaks for the rest.

(deffunction noise-floor (?wall ?imported)
  (max (either (= ?imported 1) ?*least-traced-gain* ?*least-gain*) (* ?*least-gain-share* ?wall)))

(defrule above-noise-floor
  (declare (salience 100))
  (run (span ?wall) (imported ?imported))
  (candidate (id ?id) (gain ?gain&:(>= ?gain (noise-floor ?wall ?imported))) (shape ?shape) (function ?function))
  =>
  ; Many programs do a little of these, so they must be a notable part of the run.
  (if (and (member$ ?shape (create$ "serialising" "repeated" "pipe" "file-lock")) (< ?gain (* ?*notable-share* ?wall))) then
    (return (assert (dismissed (candidate ?id) (claims 0) (reason "That is a small part of the run.")))))
  (if (and (member$ ?shape (create$ "stage" "excess" "cores" "turns")) (eq ?function "(generated code)"))
    then (assert (dismissed (candidate ?id) (explained 0)
           (reason "That is just-in-time code. Nothing says whether two threads run the same, or whether a hand-over between them is a lock.")))
    else (assert (worthwhile (candidate ?id)))))

(defrule shortens-the-tail
  (declare (salience 100))
  (latency (p99 ?p99))
  (candidate (id ?id) (p99-gain ?gain&:(>= ?gain (max ?*least-tail-gain* (* ?*least-tail-share* ?p99)))))
  =>
  (assert (worthwhile (candidate ?id))))

; Whether no rule has yet made a finding of the candidate or dismissed it.
(deffunction is-undecided (?id)
  (not (or (any-factp ((?f finding)) (= ?f:candidate ?id)) (any-factp ((?d dismissed)) (= ?d:candidate ?id)))))

(deffunction give-reason (?id ?reason)
  (if (is-undecided ?id) then (assert (dismissed (candidate ?id) (reason ?reason)))))

; For one that may well be a loss. Beside a finding it counts only as far as the account has waste left for it.
(deffunction give-doubt (?id ?seconds ?reason)
  (if (is-undecided ?id) then
    (assert (dismissed (candidate ?id) (reason ?reason) (explained 0) (seconds (either (any-factp ((?f finding)) TRUE) 0.0 ?seconds))))))

(defrule no-rule-applies
  (declare (salience -4))
  (run (span ?wall) (imported ?imported))
  (candidate (id ?id) (gain ?gain))
  =>
  (if (< ?gain (noise-floor ?wall ?imported)) then
    (give-reason ?id (str-cat "A fix would save only " (percent (/ ?gain (max ?wall 1e-9))) " of the run, which is below the noise floor."))
   else (if (is-undecided ?id) then
    (assert (dismissed (candidate ?id) (claims 0) (reason "No rule makes a finding of it."))))))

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
  (retract ?echo)
  (dismiss ?worthwhile "It follows from a larger finding with the same cause."))

; Workers that wait for one another also keep their coordinator waiting, to which one of them seems to work alone.
(defrule uneven-workers-are-no-serial-section
  (declare (salience 5))
  (finding (candidate ?root) (kind "load_imbalance"))
  (candidate (id ?root) (function ?function) (who ?who) (how-many ?workers&:(> ?workers 1)) (gain ?gain))
  ?echo <- (finding (candidate ?other) (kind "serial_section"))
  (candidate (id ?other) (function ?function) (who ?who) (gain ?similar&:(< ?similar (* ?*comparable-gain* ?gain))))
  ?worthwhile <- (worthwhile (candidate ?other))
  =>
  (retract ?echo)
  (dismiss ?worthwhile "It is the workers' imbalance, as their coordinator sees it."))

; Beside a slow stage every item costs a wake-up, which stops once the stage keeps pace.
(defrule wake-ups-follow-from-slow-stage
  (declare (salience 5))
  (finding (candidate ?root) (kind "slow_stage"))
  (candidate (id ?root) (gain ?gain))
  ?echo <- (finding (candidate ?other) (kind "fine_granularity"))
  (candidate (id ?other) (gain ?less&:(< ?less ?gain)))
  ?worthwhile <- (worthwhile (candidate ?other))
  =>
  (retract ?echo)
  (dismiss ?worthwhile "Those wake-ups stop once the slow stage keeps pace."))

; Each item that is handed over also takes the locks on its way, so batches spare those too.
(defrule brief-locks-follow-from-small-items
  (declare (salience 5))
  (finding (candidate ?root) (kind "fine_granularity"))
  (candidate (id ?root) (shape "sync") (function ?function) (who ?who) (gain ?gain))
  ?echo <- (finding (candidate ?other))
  ?c <- (candidate (id ?other) (shape ?shape&"lock"|"read-lock") (gain ?less&:(< (* ?*comparable-gain* ?less) ?gain)))
  (test (or (eq (slot-of ?c function) ?function) (and (eq ?shape "read-lock") (eq (slot-of ?c who) ?who))))
  (test (or (eq ?shape "read-lock") (< (slot-of ?c mean-hold) ?*brief-hold*)))
  ?worthwhile <- (worthwhile (candidate ?other))
  =>
  (retract ?echo)
  (dismiss ?worthwhile "That lock is taken for each of the items that are too small."))

; Half of a set is no use. But a lock's finding speaks for the calls that are made under it too, and a connect for its accept.
(defrule set-stands-or-falls-together
  (declare (salience 4))
  (candidate (id ?id) (is-hidden 1.0) (shape ?shape))
  ?finding <- (finding (candidate ?id))
  ?worthwhile <- (worthwhile (candidate ?id))
  (partner (candidate ?id) (other ?other))
  (not (finding (candidate ?other)))
  (not (and (candidate (id ?id) (shape "lock")) (candidate (id ?other) (shape "call"))))
  (not (and (candidate (id ?id) (call "connect")) (candidate (id ?other) (call "accept"|"accept4"))))
  =>
  (retract ?finding)
  (retract ?worthwhile)
  ; Threads that queue for a lock lose that time, whatever keeps the replay from winning it back.
  (assert (dismissed (candidate ?id) (explained (either (eq ?shape "lock") 0 1))
                     (reason "It gains only together with another fix, which is no finding."))))

; One fix is one finding. Uneven work that is nearly gone once another fix is made was a view of that one's cause.
(deffunction is-root-of (?finding ?gain ?other-gain)
  (or (>= ?gain ?other-gain)
      (and (member$ (slot-of ?finding kind) (create$ "polling" "wakeups" "no_overlap")) (> (* ?*comparable-gain* ?gain) ?other-gain))))

(defrule may-be-one-cause
  (declare (salience -9))
  ?finding <- (finding (candidate ?root))
  (candidate (id ?root) (gain ?gain) (is-hidden 0.0))
  (finding (candidate ?other&~?root) (kind "load_imbalance"|"serial_section"|"slow_stage"|"idle_cores"|"starved_device"))
  (candidate (id ?other) (gain ?less&:(is-root-of ?finding ?gain ?less)) (is-hidden 0.0) (p99-gain 0.0))
  (not (pair-to-price (candidate ?other) (other ?root)))
  (not (pair-to-price (other ?other)))
  =>
  (assert (pair-to-price (candidate ?root) (other ?other))))

; A sleep that lock waits pile up behind, or that is left over after them, is a view of that lock.
(defrule sleep-may-follow-from-lock
  (declare (salience -9))
  (finding (candidate ?root) (kind "lock_contention"))
  (candidate (id ?root) (gain ?gain) (is-hidden 0.0))
  (finding (candidate ?other) (kind "blocking_call"))
  (candidate (id ?other) (sleeps 1.0) (gain ?own&:(< ?own (* ?*comparable-gain* ?gain))) (is-hidden 0.0) (p99-gain 0.0))
  (not (pair-to-price (other ?other)))
  =>
  (assert (pair-to-price (candidate ?root) (other ?other))))

(defrule is-one-cause
  (priced-pair (candidate ?root) (other ?other) (gain ?both))
  (finding (candidate ?root))
  (candidate (id ?root) (gain ?gain))
  ?echo <- (finding (candidate ?other))
  (candidate (id ?other) (gain ?own&:(< (- ?both ?gain) (* ?*most-echo-gain* ?own))))
  ?worthwhile <- (worthwhile (candidate ?other))
  =>
  (retract ?echo)
  (dismiss ?worthwhile "The fix of a finding removes this too."))
