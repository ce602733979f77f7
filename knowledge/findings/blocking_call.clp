(deffunction call-advice (?c)
  (bind ?call (slot-of ?c call))
  (bind ?each (/ (slot-of ?c in-calls) (max 1 (slot-of ?c count))))
  (if (and (= (slot-of ?c sleeps) 1) (= (slot-of ?c serves) 1)) then
    (return (either (or (has ?call "poll") (has ?call "select"))
      "the server waits for a timer before it replies. Look for a rate limit, a delay or a batching interval in its settings."
      "a worker is occupied for as long as it sleeps. Remove the sleep, or run more workers or threads than there are cores.")))
  (if (= (slot-of ?c sleeps) 1) then
    (return "remove the sleep. If it waits for something to happen, wait on a condition variable or an event instead."))
  (if (eq ?call "a page fault") then
    (return "the mapped file is read from disk as its pages are touched. Read it ahead, with madvise(MADV_WILLNEED) or MAP_POPULATE, or touch it in order."))
  (if (> (slot-of ?c ack-delay-share) ?*mostly*) then
    (return (str-cat "each wait lasts the 40 ms by which Linux delays an acknowledgement, so the sender is probably holding back a second "
                     "small write. Set TCP_NODELAY on its socket, or send each message in one call.")))
  (if (and (eq ?call "connect") (> (slot-of ?c retry-share) ?*mostly*)) then
    (return (str-cat "each wait lasts the second after which Linux asks again for a connection, so the server's queue was probably full. "
                     "Give listen a longer backlog, such as SOMAXCONN, or accept sooner.")))
  (if (and (eq (slot-of ?c object-type) "socket") (> (slot-of ?c blocking-share) ?*mostly*) (not (has ?call "send")) (not (has ?call "write"))) then
    (return "that is a wait for a service outside the recording. Ask it less often or for more at once, keep several requests under way, or run Culprit on it."))
  (if (has ?call "sync") then
    (return (str-cat "call " ?call " less often, for several writes at once, or leave it to a thread that nobody waits for.")))
  (if (has ?call "open") then
    (return "open fewer files, keep them open, or open the next ones ahead of time on another thread."))
  (if (and (< ?each ?*brief-call*) (> (slot-of ?c count) ?*many-calls*)) then
    (return (str-cat "each call takes only " (seconds ?each) ", so their number is the cost. Buffer the data and move it in larger pieces.")))
  (if (or (has ?call "read") (has ?call "recv") (has ?call "get")) then
    (return "read ahead on a thread of its own, so that the next input arrives while this one is processed, or speed up its source."))
  "hand this I/O to a thread of its own through a queue, so that the others go on working, or send it somewhere faster.")

; Every server receives and sends, and its clients wait for that as for the rest of its work.
(defrule requests-are-no-blocking-call
  (declare (salience 61))
  (run (requests-at-once ?requests) (request-share ?passing&:(or (> ?requests 0) (> ?passing 0))))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "call") (socket-share ?share) (call ?call) (object ?object) (count ?count)
             (in-calls ?time&:(< ?time (* ?count ?*longest-request-transfer*))))
  ; Calls that are folded may have lost their socket.
  (test (or (> ?share ?*mostly*) (has ?call "recv") (has ?call "send") (and (eq ?object "") (> ?passing ?*most-request-share*))))
  =>
  (retract ?worthwhile)
  (assert (dismissed (candidate ?id) (claims 0) (reason "That is the passing of requests and replies, which is ordinary work."))))

; As in "server & sleep 10; kill $!". Nothing else happens, so the sleep only says for how long the server is to run.
(defrule sleep-keeps-server-running
  (declare (salience 61))
  (run (wall ?wall))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "call") (sleeps 1.0) (polling-share 0.0) (in-calls ?time&:(> ?time (* ?*mostly* ?wall)))
             (is-sleeper 1.0))
  (test (is-idle-server))
  =>
  (dismiss ?worthwhile "That only keeps an idle server running. To find its faults, put it under load."))

(defrule accepting-is-no-blocking-call
  (declare (salience 61))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "call") (call "accept"|"accept4") (retry-share ?share&:(> ?share ?*mostly*)))
  =>
  (dismiss ?worthwhile "That is the wait for a client whose connection was held up."))

(deffunction repeated-advice (?call)
  (either (has ?call "mprotect")
    (str-cat "each call takes the process's mapping lock, and can interrupt its other threads. Change the protection once for many "
             "items, or map the memory twice, once for each use.")
    (str-cat "call " ?call " once for each distinct argument, and keep the result.")))

(defrule repeated-call
  (declare (salience 72))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "repeated") (who ?who) (how-many ?threads) (part ?call) (lost ?lost))
  =>
  (assert (finding (candidate ?id) (kind "blocking_call") (rule "repeated-call")
    (summary (str-cat "The program spends its time in " ?call "."))
    (remedy "Doing without those calls")
    (explanation (str-cat (capital ?who) (plural ?threads " spends " " spend ") (seconds ?lost) " in them:"))
    (advice (repeated-advice ?call)))))

; I/O that keeps a core busy, and that makes nobody wait, is ordinary work.
(defrule blocking-call
  (declare (salience 60))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "call") (who ?who) (how-many ?threads) (call ?call) (object ?object) (count ?count)
                   (in-calls ?time) (caused ?caused) (blocking-share ?blocked) (under-lock-share ?locked) (sleeps ?sleeps)
                   (waiter-count ?waiters) (function ?function) (for-flushes ?beside))
  (not (finding (candidate ?id)))
  (not (and (finding (rule "small-io")) (test (< ?time (* ?count ?*brief-call*)))))
  ; Copying through a pipe is a part of its stage's work.
  (test (or (> ?blocked ?*least-blocked-share*) (and (> ?caused (* ?*mostly* ?time)) (neq (slot-of ?c object-type) "pipe"))))
  (not (and (finding (candidate ?lock) (kind "lock_contention"|"transaction_conflict"))
            (candidate (id ?lock) (function ?held))
            (test (or (> ?locked ?*mostly*) (eq ?held ?function)))))
  =>
  (assert (finding (candidate ?id) (kind "blocking_call") (rule "blocking-call")
    (summary (str-cat (capital ?who) (plural ?threads " holds" " hold") " the run up "
                      (either (= ?sleeps 1) "by sleeping" (str-cat "in " ?call (either (eq ?object "") "" (str-cat " on " ?object)))) "."))
    (remedy (either (= ?sleeps 1) "Doing without that sleep" "Taking that I/O off the critical path"))
    (explanation (str-cat (either (> ?waiters 0) (str-cat (who-waits ?c) ". ") "")
                          (either (is-attached) (str-cat "The calls to " ?call " take ")
                                  (str-cat (count ?count) (plural ?count " call to " " calls to ") ?call (plural ?count " takes " " take ")))
                          (seconds (- ?time ?beside))
                          (either (> ?beside 0) (str-cat ", and the writing that goes with them " (seconds ?beside)) "")
                          (either (> ?blocked ?*off-core*) ", using next to no CPU:" ":")))
    (advice (call-advice ?c)))))

(defrule call-is-no-finding
  (declare (salience -3))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "call") (blocking-share ?blocked) (under-lock-share ?locked))
  =>
  (if (or (> ?blocked ?*least-blocked-share*) (> ?locked ?*mostly*))
    then (give-reason ?id "It is part of the finding about the lock that it is made under.")
    else (if (is-undecided ?id) then
      (assert (dismissed (candidate ?id) (claims 0) (reason "That I/O keeps a core busy and makes nobody wait, so it is ordinary work."))))))
