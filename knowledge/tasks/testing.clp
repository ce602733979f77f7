; Chitra: measure without disturbing, model the states, and test hypotheses.

(defglobal
  ; With fewer runs left than this, a delay cannot be held against a run without it.
  ?*least-runs-to-verify* = 3
  ; A changed period or periodogram counts only with a slowdown of one part in this many of the limit.
  ?*limit-over-supporting-slowdown* = 2
  ; A slowdown that is this far past the limit cannot be noise.
  ?*plain-slowdown* = 0.75)

(deffacts TASKS::testing
  (method (source "culprit") (goal "diagnose") (name "chitra")
          (steps "do list-waits" "goal measure main" "goal settle main" "goal finish main" "do model-states"))

  ; Each is tried in turn, until one leaves the run undisturbed.
  (method (source "culprit") (goal "settle") (name "compare-with-base") (needs "command") (steps "do check-perturbation"))
  (method (source "culprit") (goal "settle") (name "measure-more-lightly") (needs "command")
          (steps "goal measure lighter" "do check-perturbation lighter"))
  (method (source "culprit") (goal "settle") (name "trace-one-thread") (needs "command")
          (steps "goal measure one-thread" "do check-perturbation one-thread"))
  (method (source "culprit") (goal "settle") (name "keep-as-it-is") (steps))
  (method (source "culprit") (goal "configure") (name "sample-one-thread") (needs "analysis") (steps "do configure"))

  (method (source "culprit") (goal "test") (name "evaluate-expressions") (steps "do test-claims"))
  (method (source "culprit") (goal "verify") (name "delay-and-run-again") (steps "do verify-causes"))

  (transformation (name "check-perturbation") (needs "analysis") (makes "trust"))
  (transformation (name "model-states") (needs "analysis" "leave-to-focus") (makes "state-model"))
  (transformation (name "place-in-phases") (needs "findings") (makes "phases"))
  (transformation (name "test-claims") (needs "findings" "claims") (makes "verdicts"))
  (transformation (name "verify-causes") (needs "findings" "command") (makes "verifications")))

(defrule TASKS::sample-one-thread
  (chosen (method "sample-one-thread") (subject ?experiment))
  =>
  (assert (plan (experiment ?experiment) (one-thread 1) (samples-per-s 31) (burst 1024) (calls-per-s 256))))

(defrule TASKS::test-users-claims
  (declare (salience 1))
  (have (what "claims"))
  (have (what "findings"))
  (goal (id ?goal) (name "finish"))
  =>
  (assert (post (parent ?goal) (name "test") (subject "main"))))

(defrule TASKS::verify-findings
  (have (what "findings"))
  (goal (id ?goal) (name "finish"))
  (or (have (what "wish-to-verify"))
      (and (asked (methodology "chitra")) (budget (runs-left ?runs&:(>= ?runs ?*least-runs-to-verify*))) (exists (finding))))
  (not (goal (name "verify")))
  =>
  (assert (post (parent ?goal) (name "verify") (subject "main"))))

(defrule TASKS::measuring-disturbs
  (footprint (experiment ?name) (slowdown ?slowdown) (period-change ?change) (distance ?distance) (limit ?limit))
  (test (or (> ?slowdown ?limit) (and (> ?change ?limit) (> ?slowdown (/ ?limit ?*limit-over-supporting-slowdown*)))
            (and (> ?distance ?*tolerated-distance*) (> (abs ?slowdown) (/ ?limit ?*limit-over-supporting-slowdown*)))))
  =>
  (assert (disturbed (experiment ?name) (is-plain (either (> ?slowdown (+ ?limit ?*plain-slowdown*)) 1 0)))))
