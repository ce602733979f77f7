; Which of the posted goals to take next, and which to drop. Of equally heavy ones, the engine takes the oldest.

(defrule CONTROL::users-goal-first
  (users-goal (goal ?goal))
  =>
  (assert (pursue (goal ?goal) (weight 1000) (rule "users-goal-first"))))

(defrule CONTROL::in-order-of-posting
  (goal (id ?goal) (name ~"refine"))
  =>
  (assert (pursue (goal ?goal) (weight 1) (rule "in-order-of-posting"))))

(defrule CONTROL::smallest-setting-first
  (goal (id ?goal) (name "measure") (subject ?id))
  (setting (experiment ?id) (order ?order))
  =>
  (assert (pursue (goal ?goal) (weight (+ 1 (/ 1 ?order))) (rule "smallest-setting-first"))))

(defrule CONTROL::keep-a-run-for-the-findings
  (goal (id ?goal) (name "measure") (subject ~"main"))
  (budget (runs-left ?runs&:(< ?runs 2)))
  (not (chosen (goal ?goal)))
  (not (have (what "analysis") (subject "main")))
  =>
  (assert (abandon (goal ?goal) (rule "keep-a-run-for-the-findings"))))

(defrule CONTROL::one-run-is-enough
  (goal (id ?goal) (name "measure") (subject "survey"))
  (requirement (name "minimize-runs"))
  =>
  (assert (abandon (goal ?goal) (rule "one-run-is-enough"))))

; ---- Hypotheses

(defrule CONTROL::breadth-first
  (goal (id ?goal) (name "evaluate") (subject ?id))
  (hypothesis (id ?id) (depth ?depth))
  (not (requirement (name "minimize-data")))
  =>
  (assert (pursue (goal ?goal) (weight (- 100 ?depth)) (rule "breadth-first"))))

(defrule CONTROL::refine-level-by-level
  (goal (id ?goal) (name "refine") (subject ?id))
  (hypothesis (id ?id) (depth ?depth))
  (judgement (hypothesis ?id) (verdict "confirmed"))
  (not (requirement (name "minimize-data")))
  =>
  (assert (pursue (goal ?goal) (weight (- 50 ?depth)) (rule "refine-level-by-level"))))

(defrule CONTROL::depth-first
  (goal (id ?goal) (name "evaluate") (subject ?id))
  (hypothesis (id ?id) (depth ?depth))
  (requirement (name "minimize-data"))
  =>
  (assert (pursue (goal ?goal) (weight (+ 10 (* 2 ?depth))) (rule "depth-first"))))

(defrule CONTROL::refine-at-once
  (goal (id ?goal) (name "refine") (subject ?id))
  (hypothesis (id ?id) (depth ?depth))
  (judgement (hypothesis ?id) (verdict "confirmed"))
  (requirement (name "minimize-data"))
  =>
  (assert (pursue (goal ?goal) (weight (+ 11 (* 2 ?depth))) (rule "refine-at-once"))))

(defrule CONTROL::in-order-of-time
  (goal (id ?goal) (name "evaluate") (subject ?id))
  (hypothesis (id ?id) (is-timed 1.0) (from ?from))
  (requirement (name "timed"))
  =>
  (assert (pursue (goal ?goal) (weight (- 200 ?from)) (rule "in-order-of-time"))))

(defrule CONTROL::refuted
  (goal (id ?goal) (name "refine") (subject ?id))
  (judgement (hypothesis ?id) (verdict "refuted"))
  =>
  (assert (abandon (goal ?goal) (rule "refuted"))))

(defrule CONTROL::diagnosis-accepted
  (goal (id ?goal) (name "evaluate"|"refine"))
  (have (what "acceptance"))
  =>
  (assert (abandon (goal ?goal) (rule "diagnosis-accepted"))))
