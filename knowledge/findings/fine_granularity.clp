(deffunction assert-fine-granularity (?c ?rule)
  (bind ?type (slot-of ?c object-type))
  (bind ?batch (max 10 (/ (* 50 (slot-of ?c cost-each)) (max (slot-of ?c work-each) 1e-8))))
  (bind ?batch (count (** 10 (round (log10 ?batch)))))
  (bind ?is-life (or (eq ?type "thread") (eq ?type "process")))
  (assert (finding (candidate (slot-of ?c id)) (kind "fine_granularity") (rule ?rule)
    (summary (either ?is-life (str-cat "The program starts a " ?type " for each small piece of work.")
                              "The threads synchronise too often for the work that they do in between."))
    (remedy "Working in larger batches")
    (explanation (str-cat "There are " (count (slot-of ?c count)) " calls to " (slot-of ?c call)
                          (either ?is-life "" (str-cat " on " (slot-of ?c object))) ". Each round costs "
                          (seconds (slot-of ?c cost-each)) ", against " (seconds (slot-of ?c work-each)) " of work:"))
    (advice (if ?is-life then (str-cat "keep a pool of workers, or give each about " ?batch " times as much work.")
             else (if (eq ?type "barrier") then (str-cat "do about " ?batch " steps' work between barriers, or let one thread do steps this small.")
             else (str-cat "hand over about " ?batch " items at a time, and signal only when the other side is waiting.")))))))

; A queue of tiny items makes its lock contended, but the lock is not the cause.
(defrule fine-grained-queue
  (declare (salience 80))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "sync") (cost-each ?cost) (work-each ?work&:(> ?cost (* ?*fine-grain* ?work))))
  (candidate (id ?lock) (shape "lock") (guards-queue 1.0) (mean-hold ?hold&:(< ?hold ?*brief-hold*)))
  ?spare <- (worthwhile (candidate ?lock))
  =>
  (retract ?spare)
  (assert-fine-granularity ?c "fine-grained-queue"))

; A contended lock also wakes and puts to sleep, so this must gain more than the lock's own fix.
(defrule fine-granularity
  (declare (salience 40))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "sync") (gain ?gain) (cost-each ?cost) (work-each ?work&:(> ?cost (* ?*fine-grain* ?work))))
  (not (finding (candidate ?id)))
  (not (and (finding (candidate ?lock) (kind "lock_contention")) (candidate (id ?lock) (gain ?more&:(> ?more ?gain)))))
  =>
  (assert-fine-granularity ?c "fine-granularity"))
