(defrule transfer-makes-no-progress
  (declare (salience 85))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "progress") (call ?call) (who ?who) (how-many ?ranks))
  =>
  (assert (finding (candidate ?id) (kind "no_overlap") (rule "transfer-makes-no-progress")
    (summary (str-cat "The transfer that " ?call " starts makes no progress while " ?who (plural ?ranks " computes." " compute.")))
    (remedy "Letting it go on meanwhile")
    (explanation (str-cat (who-waits ?c) ". The library moves the data only once both ranks are in MPI."))
    (advice (str-cat "call MPI_Test on the request now and then during the computing, or turn on the library's progress thread. "
                     "A contiguous buffer may also move without its rank's help.")))))

(defrule pipe-is-too-short
  (declare (salience 85))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "pipe") (who ?who) (how-many ?writers) (waiters ?readers) (lost ?full) (waited ?empty))
  =>
  (assert (finding (candidate ?id) (kind "no_overlap") (rule "pipe-is-too-short")
    (summary "The two ends of a pipe take turns, since it holds less than they pass in one burst.")
    (remedy "A pipe that is never full")
    (explanation (str-cat "It is empty for " (seconds ?empty) " of the time of " ?readers ", and yet " ?who
                          (plural ?writers " waits " " wait ") (seconds ?full) " for room:"))
    (advice "enlarge the pipe with fcntl(F_SETPIPE_SZ), put a buffer such as mbuffer between the two, or read on a thread of its own."))))

(defglobal
  ; One or two tasks that are waited for at once are only a program's way to get a new stack.
  ?*least-hand-overs* = 3)

(defrule waited-for-at-once
  (declare (salience 32))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "overlap") (who ?who) (how-many ?threads) (count ?count&:(>= ?count ?*least-hand-overs*))
                   (waited ?waited) (load ?own))
  (not (and (finding (candidate ?other) (kind "fine_granularity"|"lock_contention"|"blocking_call"))
            (candidate (id ?other) (gain ?more&:(> ?more (* ?*notable-share* (slot-of ?c gain)))))))
  =>
  (assert (finding (candidate ?id) (kind "no_overlap") (rule "waited-for-at-once")
    (summary (str-cat (capital ?who) (plural ?threads " hands" " hand") " work to another thread, and then " (plural ?threads "waits" "wait")
                      " for it at once."))
    (remedy "At most, running the two side by side")
    (explanation (str-cat (who-waits ?c) ", for " (count ?count) " tasks:"))
    (advice (str-cat (either (> ?own (* ?*notable-share* ?waited)) "go on with other work first, and wait only where the result is needed. Or start"
                             "start")
                     " several tasks before waiting for any."
                     (either (or (has (slot-of ?c module) ".py") (has (slot-of ?c module) ".java")) ""
                             " A std::async whose future is not kept also waits at once."))))))

; The workers then take turns, and each seems to work alone.
(defrule waiting-at-once-explains-its-parts
  (declare (salience 31))
  (finding (candidate ?root) (rule "waited-for-at-once"))
  (candidate (id ?root) (gain ?gain) (who ?asker))
  ?worthwhile <- (worthwhile (candidate ?other))
  (candidate (id ?other) (shape "excess"|"stage") (who ~?asker) (gain ?own&:(< ?own (* ?*comparable-gain* ?gain))))
  =>
  (dismiss ?worthwhile "That follows from waiting for each task at once."))

(defrule overlap-is-no-finding
  (declare (salience -3))
  (candidate (id ?id) (shape "overlap"))
  (not (finding (candidate ?id)))
  (not (dismissed (candidate ?id)))
  =>
  (assert (dismissed (candidate ?id) (claims 0) (reason "It is done too seldom, or another finding says more."))))
