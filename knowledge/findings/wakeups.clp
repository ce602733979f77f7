(defrule wakeups
  (declare (salience 85))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "sync") (vain-share ?vain&:(> ?vain ?*mostly*)) (woken-each ?woken) (call ?call) (object ?object)
                   (beneath ?beneath))
  =>
  (assert (finding (candidate ?id) (kind "wakeups") (rule "wakeups")
    (summary (str-cat "Each broadcast on " ?object " wakes about " (count ?woken) " threads, and most have nothing to do."))
    (remedy "Waking only those that can go on")
    (explanation (str-cat (percent ?vain) " of them go straight back to waiting:"))
    (advice (str-cat "use notify_one or pthread_cond_signal for each new item, in place of notify_all or pthread_cond_broadcast. "
                     "If the waiters want different things, give each kind a condition of its own.")))))

; Those that are woken crowd the lock, and slow the thread that wakes them.
(defrule follows-from-wakeups
  (declare (salience 84))
  (finding (candidate ?root) (kind "wakeups"))
  (candidate (id ?root) (gain ?gain))
  (candidate (id ?id) (shape ?shape&"lock"|"stage"|"pattern") (guards-queue ?guards) (gain ?own&:(< ?own (* ?*comparable-gain* ?gain))))
  (test (or (neq ?shape "lock") (eq ?guards 1.0)))
  ?worthwhile <- (worthwhile (candidate ?id))
  =>
  (dismiss ?worthwhile "It follows from the needless wake-ups."))
