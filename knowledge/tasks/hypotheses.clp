; W3's hypotheses, and how they are evaluated and refined. The thresholds for synchronisation, I/O and CPU are Paradyn's.
; Those for its kinds are lower: of two threads that queue for a lock, one always works.

(deffacts TASKS::whys
  (why (name "cpu") (metrics "cpu") (threshold 0.3) (axes "code"))
  (why (name "memory") (metrics "faults") (threshold 0.1) (axes "code" "when"))
  (why (name "io") (metrics "io" "sleep") (threshold 0.2) (axes "object" "code" "location" "when"))
  (why (name "synchronisation") (metrics "lock" "barrier" "message" "handoff") (threshold 0.2))
  (why (name "barrier") (parent "synchronisation") (metrics "barrier") (threshold 0.1) (axes "object" "code" "location" "when"))
  (why (name "message") (parent "synchronisation") (metrics "message") (threshold 0.1) (axes "object" "code" "location" "when"))
  (why (name "handoff") (parent "synchronisation") (metrics "handoff") (threshold 0.1) (axes "object" "code" "location" "when"))
  (why (name "lock") (parent "synchronisation") (metrics "lock") (threshold 0.1) (axes "object" "code" "location" "when"))

  (method (source "culprit") (goal "evaluate") (name "directly-measure") (steps "goal measure main" "do test-hypothesis"))
  (method (source "culprit") (goal "evaluate") (name "measure-in-survey") (needs "command")
          (steps "goal measure survey" "do test-hypothesis"))
  (method (source "culprit") (goal "refine") (name "refine-by-kind") (steps "do refine-hypothesis"))
  (method (source "culprit") (goal "refine") (name "refine-by-resource") (steps "goal measure main" "do refine-hypothesis")))

(defrule TASKS::evaluate-and-refine
  (hypothesis (id ?id) (parent ?parent))
  (or (and (test (eq ?parent "")) (goal (id ?goal) (name "diagnose")))
      (goal (id ?goal) (name "refine") (subject ?parent)))
  =>
  (assert (post (parent ?goal) (name "evaluate") (subject ?id)) (post (parent ?goal) (name "refine") (subject ?id))))

; A problem of one phase is still a problem, so one that is not yet about an interval is judged by its worst.
(defrule TASKS::judge-by-threshold
  (measurement (hypothesis ?id) (value ?value) (peak ?peak))
  (hypothesis (id ?id) (why ?why))
  (why (name ?why) (threshold ?threshold))
  (not (judgement (hypothesis ?id)))
  =>
  (assert (judgement (hypothesis ?id) (threshold ?threshold) (value (either (>= ?value ?threshold) ?value (max ?value ?peak)))
                     (verdict (either (>= (max ?value ?peak) ?threshold) "confirmed" "refuted")))))
