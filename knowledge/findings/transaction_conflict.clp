(deffunction transaction-advice (?c)
  (bind ?type (slot-of ?c object-type))
  (bind ?function (slot-of ?c function))
  (if (eq (slot-of ?c pattern) "overloaded server") then
    (return "no one transaction is in the way. Send fewer at a time, put more into each, or spread them over several servers or databases."))
  (if (eq ?type "database") then
    (return (str-cat "a database has one writer at a time. Do the work of " ?function " before BEGIN or after COMMIT, and start a writer with BEGIN IMMEDIATE. "
                     "If it is a reader that is in the way, use PRAGMA journal_mode=WAL.")))
  (if (or (eq ?type "transaction") (eq ?type "transactional memory")) then
    (return (str-cat "move the work of " ?function " out of the transaction, touch what is shared as late as possible, or give each thread data of its own.")))
  (str-cat "do the work of " ?function " outside the lock. Trying again and again frees it no sooner."))

(defrule transaction-conflict
  (declare (salience 70))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "transaction") (object ?object) (count ?retries) (aborts ?aborts) (undone ?undone) (pattern ?pattern)
                   (who ?who) (how-many ?holders))
  (not (finding (candidate ?id)))
  =>
  (bind ?is-overload (eq ?pattern "overloaded server"))
  (assert (finding (candidate ?id) (kind "transaction_conflict") (rule "transaction-conflict")
    (summary (either ?is-overload (str-cat "More is asked of " ?object " than it can serve.")
               (either (> ?retries 0) (str-cat "Attempts on " ?object " conflict, and are made again.") (str-cat "Transactions queue for " ?object "."))))
    (remedy "Not having to retry or wait")
    (explanation (str-cat (who-waits ?c) "."
                          (either (> ?retries 0) (str-cat " There " (plural ?retries "is " "are ") (count ?retries) (plural ?retries " retry" " retries")) "")
                          (if (= ?retries 0) then "" else (if (= ?aborts ?retries) then "" else
                            (either (= ?aborts 0) " by the busy handler" (str-cat ", of which " (count ?aborts) " follow an abort"))))
                          (either (> ?undone 0) (str-cat ", and " (seconds ?undone) " of work is thrown away.") (either (> ?retries 0) "." ""))))
    (lead-in (either ?is-overload "The time goes to:" (str-cat "Meanwhile " (either (= ?holders 1) (str-cat ?who "'s transaction") "the transaction in the way") " is in:")))
    (advice (transaction-advice ?c)))))
