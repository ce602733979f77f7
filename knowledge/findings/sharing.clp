(deffunction describe-sharing (?pattern)
  (if (eq ?pattern "migratory") then (return " They take turns to read and then write the same bytes."))
  (if (not (has ?pattern "producer")) then (return ""))
  (str-cat (either (has ?pattern "single producer") " One thread writes to it" " Several threads write to it")
           (if (not (has ?pattern "consumer")) then "."
            else (either (has ?pattern "single consumer") ", and another only reads it." ", and others only read it."))))

(deffunction sharing-explanation (?c)
  (str-cat (capital (slot-of ?c waiters)) (plural (slot-of ?c waiter-count) " loses" " lose") " about " (seconds (slot-of ?c lost))
           (plural (slot-of ?c waiter-count) "" " in all") " while the cache line moves between cores." (describe-sharing (slot-of ?c pattern))))

(deffunction padding-advice (?c)
  (bind ?apart (count (slot-of ?c bytes-apart)))
  (if (= (slot-of ?c is-one-object) 0) then
    (return (str-cat "declare " (slot-of ?c first-part) " and " (slot-of ?c other-part) " with alignas(64), so that each starts a line of its own.")))
  (if (has (slot-of ?c pattern) "consumer") then
    (return (str-cat "what is written lies " ?apart " bytes from what is only read. Move it into a line of its own, with alignas(64) on it "
                     "and on what follows it, or let the readers keep a copy.")))
  (str-cat "the threads' parts are " ?apart " bytes apart. Pad each with " (count (- 64 (slot-of ?c bytes-apart))) " more, to 64, "
           (either (eq (slot-of ?c object-type) "variable") "with alignas(64)" "and allocate with aligned_alloc(64, size)")
           "; or let each thread add up in a local variable, and store that once."))

(defrule false-sharing
  (declare (salience 55))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "sharing") (is-true 0.0) (object ?object) (first-part ?one) (other-part ?other) (is-one-object ?is-one))
  =>
  (assert (finding (candidate ?id) (kind "false_sharing") (rule "false-sharing")
    (summary (str-cat "Threads fight over a cache line" (either (= ?is-one 1) (str-cat " in " ?object) "") ", though they use different parts of it: "
                      ?one " and " ?other "."))
    (remedy "Giving each thread a line of its own")
    (explanation (sharing-explanation ?c))
    (lead-in "It is written in:")
    (advice (padding-advice ?c)))))

(defrule true-sharing
  (declare (salience 55))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "sharing") (is-true 1.0) (object ?object) (first-part ?part) (pattern ?pattern))
  =>
  (assert (finding (candidate ?id) (kind "true_sharing") (rule "true-sharing")
    (summary (str-cat "Threads fight over the same data, in " ?object (either (has ?object ?part) "" (str-cat ", such as " ?part)) "."))
    (remedy "Giving each thread a copy of its own")
    (explanation (sharing-explanation ?c))
    (lead-in "It is written in:")
    (advice (if (= (slot-of ?c counts-references) 1) then
              "each copy of the shared_ptr writes to its use count. Pass a reference or a raw pointer, or copy it once for each thread."
             else (either (has ?pattern "consumer")
              "padding will not help. Write it less often, or let each reader keep a copy that it refreshes now and then."
              "padding will not help. Let each thread keep its own in a local or thread_local variable, and combine them at the end."))))))

; One line of code may fight over many objects, of which only some have a name.
(defrule one-line-shares-many-objects
  (declare (salience 56))
  (worthwhile (candidate ?root))
  (candidate (id ?root) (shape "sharing") (counts-references 1.0) (place ?place) (exposed ?most))
  ?worthwhile <- (worthwhile (candidate ?other&~?root))
  (candidate (id ?other) (shape "sharing") (counts-references 1.0) (place ?place) (exposed ?less&:(<= ?less ?most)))
  =>
  (dismiss ?worthwhile "The same line copies those references too."))

(defrule readers-share-their-lock
  (declare (salience 55))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "read-lock") (who ?who) (lost ?lost) (function ?function))
  (not (and (finding (candidate ?lock) (kind "lock_contention")) (candidate (id ?lock) (has-readers 1.0))))
  =>
  (assert (finding (candidate ?id) (kind "true_sharing") (rule "readers-share-their-lock")
    (summary "Readers do not wait for one another, but each writes to the lock that they share.")
    (remedy "Reading without that lock")
    (explanation (str-cat (capital ?who) " spend " (seconds ?lost) " in taking and releasing it:"))
    (advice "take the lock once for a batch of reads, or let each thread read a copy that it refreshes now and then."))))

; The price of a shared line comes from calibrated loops, and a loop of plain stores can pay far more than they do.
(defrule much-time-at-a-shared-line
  (declare (salience -3))
  (run (wall ?wall) (busy-cores ?busy))
  (candidate (id ?id) (shape "sharing") (exposed ?exposed&:(> ?exposed (* ?*least-loss-share* ?wall (max 1 ?busy)))))
  =>
  (give-doubt ?id (/ ?exposed (max 1 ?busy))
    "The calibration prices that low, but it can cost far more. Give each thread a line of its own with alignas(64), and compare."))
