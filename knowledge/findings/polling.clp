(defrule polling
  (declare (salience 63))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "call") (polling-share ?share&:(> ?share ?*mostly*)) (who ?who) (how-many ?threads)
                   (call ?call) (count ?count) (in-calls ?time))
  =>
  (if (> (slot-of ?c timed-out-share) ?*mostly*) then
    (return (assert (finding (candidate ?id) (kind "polling") (rule "lost-signal")
      (summary (str-cat (capital ?who) (plural ?threads " misses" " miss") " a signal, and " (plural ?threads "sleeps" "sleep") " until the time-out."))
      (remedy "Going on at once")
      (explanation (str-cat "The signal comes before the wait begins " (count ?count) " times, for " (seconds (/ ?time (max 1 ?count))) " each:"))
      (advice "test the condition under the lock before waiting, as a wait with a predicate does.")))))
  (assert (finding (candidate ?id) (kind "polling") (rule "polling")
    (summary (str-cat (capital ?who) (plural ?threads " polls" " poll") " with " ?call ", and " (plural ?threads "sleeps" "sleep")
                      " on after work has come."))
    (remedy "Waking at once")
    (explanation (str-cat "Work waits about " (seconds (/ ?time (max 1 ?count))) " to be noticed, " (count ?count) " times:"))
    (advice (str-cat "in place of " ?call ", wait on a condition variable, a semaphore or a blocking queue, and signal it when there is work. "
                     "If that cannot be done, sleep for less.")))))

; To a pattern, a poller's lateness looks like slow work on that line.
(defrule polling-explains-its-line
  (declare (salience 5))
  (finding (candidate ?root) (rule "polling"))
  (candidate (id ?root) (place ?place))
  ?echo <- (finding (candidate ?other&~?root) (kind ~"polling"))
  (candidate (id ?other) (place ?place))
  ?worthwhile <- (worthwhile (candidate ?other))
  =>
  (retract ?echo)
  (dismiss ?worthwhile "That time goes to the polling of another finding."))

; A look for a message takes microseconds. Far more than that is the pause between two looks, after the message has come.
(defrule polling-for-messages
  (declare (salience 63))
  (run (cores ?cores) (threads ?threads&:(<= ?threads ?cores)))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "transfer") (small 1.0) (call ?call&:(or (has ?call "Iprobe") (has ?call "Improbe") (has ?call "Test")))
             (cost-each ?cost&:(> ?cost ?*brief-call*)) (who ?who) (how-many ?ranks) (lost ?lost))
  =>
  (assert (finding (candidate ?id) (kind "polling") (rule "polling-for-messages")
    (summary (str-cat (capital ?who) (plural ?ranks " polls" " poll") " with " ?call ", and " (plural ?ranks "notices" "notice") " messages late."))
    (remedy "Taking each message at once")
    (explanation (str-cat "Messages that have come wait " (seconds ?lost) " in all:"))
    (advice (str-cat "do not sleep between the calls of " ?call ". Block in MPI_Probe, MPI_Recv or MPI_Wait, or do useful work meanwhile.")))))
