(deffunction transfer-advice (?c)
  (bind ?call (slot-of ?c call))
  (if (= (slot-of ?c small) 1) then
    (return "most of this is latency. Make fewer calls by sending several values in each."))
  (if (or (has ?call "Wait") (has ?call "Test") (has ?call "MPI_I")) then
    (return "send less: only what has changed, in a narrower type, or with a division of the data that has less surface."))
  (str-cat "send less: only what has changed or is needed, or in a narrower type. Or overlap " ?call
           " with computing, through its non-blocking form."))

; With too few cores, a call also lasts while its partner waits for one, and that is no transfer.
(defrule communication
  (declare (salience 35))
  (run (cores ?cores) (threads ?threads))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "transfer") (small ?small) (bytes-each ?bytes) (call ?call) (who ?who) (how-many ?ranks)
                   (lost ?lost) (count ?count))
  (not (finding (candidate ?id)))
  (test (or (<= ?threads ?cores) (>= ?bytes ?*small-message*)))
  =>
  (assert (finding (candidate ?id) (kind "communication") (rule "communication")
    (summary (either (= ?small 1) "Passing small messages between ranks takes time." "Moving data between ranks takes time."))
    (remedy "Making those transfers free")
    (explanation (str-cat (capital ?who) (plural ?ranks " spends " " spend ") (seconds ?lost) " in " (count ?count)
                          " MPI calls, not counting any wait for a late partner."
                          (either (> ?bytes 0) (str-cat " The costliest is " ?call ", with " (bytes ?bytes) " a call.") "")))
    (lead-in "The calls are in:")
    (advice (transfer-advice ?c)))))

(defrule transfer-is-no-finding
  (declare (salience -3))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "transfer"))
  =>
  (give-reason ?id "With more ranks than cores, a small call also lasts while its partner waits for a core."))
