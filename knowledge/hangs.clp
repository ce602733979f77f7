; What to call a hang, and what to do about it. The analysis has decided that there is one; of these rules, the first that
; fits words it.

(defrule ranks-deadlock
  (declare (salience 19))
  (stuck (in-cycle 1.0) (waits-on "rank"))
  (not (hang))
  =>
  (assert (hang (summary "Deadlock: these ranks wait for one another.")
                (advice "Post receives before sending (MPI_Irecv, MPI_Sendrecv), and call collectives in the same order everywhere."))))

(defrule self-deadlock
  (declare (salience 18))
  (stuck (in-cycle 1.0) (waits-on "lock") (for-itself 1.0))
  (not (hang))
  =>
  (assert (hang (summary "Deadlock: a thread waits for a lock that it holds itself.")
                (advice "Release the lock before taking it again, or call a variant of the inner function that expects it to be held."))))

(defrule lock-order-deadlock
  (declare (salience 17))
  (stuck (in-cycle 1.0))
  (not (stuck (in-cycle 1.0) (waits-on ~"lock")))
  (not (hang))
  =>
  (assert (hang (summary "Deadlock: these threads wait for one another.") (advice "Take locks in the same order everywhere."))))

(defrule waiting-with-a-lock
  (declare (salience 16))
  (stuck (in-cycle 1.0) (waits-on "lock") (object ?lock))
  (not (hang))
  =>
  (assert (hang (summary "Deadlock: these threads wait for one another.")
                (advice (str-cat "Release " ?lock " before waiting for a thread that needs it.")))))

(defrule pipes-deadlock
  (declare (salience 15))
  (stuck (in-cycle 1.0) (waits-on "pipe"))
  (not (hang))
  =>
  (assert (hang (summary "Deadlock: both ends of a pipe wait for one another.")
                (advice "Flush what was written before waiting for the answer, and keep reading a pipe while its writer runs."))))

(defrule lock-never-released
  (declare (salience 14))
  (stuck (is-hung 1.0) (waits-on "lock") (holder ~""))
  (not (hang))
  =>
  (assert (hang (summary "A lock is never released.")
                (advice (str-cat "Release it on every path, including early returns and a thread's exit, and hold it neither while "
                                 "waiting nor while another thread forks.")))))

; Rust's and other futex locks do not say who holds them.
(defrule lock-holders-unknown
  (declare (salience 13))
  (stuck (is-hung 1.0) (waits-on "lock"))
  (not (hang))
  =>
  (assert (hang (summary "No thread is left that could release these locks.")
                (advice "Take locks in the same order everywhere, and do not take one twice."))))

(defrule message-never-sent
  (declare (salience 12))
  (stuck (is-hung 1.0) (waits-on "rank"))
  (not (hang))
  =>
  (assert (hang (summary "No rank is left that could end these waits.")
                (advice "Check that each receive has a send with its source, tag and communicator, and that every rank calls each collective."))))

(defrule barrier-short-of-a-thread
  (declare (salience 11))
  (stuck (is-hung 1.0) (waits-on "barrier"))
  (not (hang))
  =>
  (assert (hang (summary "A barrier is short of a thread that will never arrive.")
                (advice "Give the barrier as many threads as its count, and have each of them pass it equally often."))))

(defrule wake-up-never-comes
  (declare (salience 10))
  (stuck (is-hung 1.0))
  (not (hang))
  =>
  (assert (hang (summary "No thread is left that could end these waits.")
                (advice (str-cat "A wake-up was lost or never sent, or locks were taken in opposite orders. Test the condition in a loop "
                                 "under its mutex before waiting, and wake every waiter at shutdown.")))))

; For readers of the warnings alone. The report has these sentences at its head, and does not repeat them.
(defrule hang-is-a-warning
  (hang (summary ?summary) (advice ?advice))
  =>
  (assert (note (order 0) (blinds 1) (text (str-cat ?summary " " ?advice)))))

(defrule who-waits-for-whom
  (run (wall ?wall) (ending ?ending))
  (stuck (sentence ?sentence) (seconds ?time) (is-hung ?is-hung) (order ?order))
  (test (or (= ?is-hung 1) (and (neq ?ending "window-over") (> ?time (* ?*notable-share* ?wall)))))
  =>
  (assert (note (order ?order) (text ?sentence))))
