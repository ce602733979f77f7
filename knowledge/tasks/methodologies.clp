; Each methodology is a method for "diagnose". They share the ways to measure and to conclude.

(deffacts TASKS::methodologies
  (methodology (name "auto"))
  (methodology (name "w3") (method "w3"))
  (methodology (name "ptopp") (method "ptopp"))
  (methodology (name "chaosmon") (method "chaosmon"))
  (methodology (name "hercule") (method "hercule"))
  (methodology (name "chitra") (method "chitra"))
  (methodology (name "quartz") (method "quartz"))
  (methodology (name "mtool") (method "mtool"))

  (known-requirement (name "minimize-runs"))
  (known-requirement (name "minimize-data"))
  (known-requirement (name "timed"))
  (known-requirement (name "independent-faults"))
  (known-requirement (name "interacting-faults"))

  (method (source "culprit") (goal "diagnose") (name "waiting-time-analysis") (steps "goal measure main" "goal finish main"))
  (method (source "culprit") (goal "diagnose") (name "analysis-with-lone-run") (needs "command")
          (steps "goal measure main" "do run-on-one-core" "goal finish main"))
  (method (source "culprit") (goal "diagnose") (name "w3")
          (steps "do list-waits" "do pose-hypotheses" "pursue" "goal measure main" "goal finish main" "do sum-up-search"))
  (method (source "culprit") (goal "diagnose") (name "ptopp") (needs "settings")
          (steps "pursue" "goal measure main" "do compare-runs" "goal finish main"))
  (method (source "culprit") (goal "diagnose") (name "chaosmon") (needs "model")
          (steps "do list-waits" "do pose-views" "pursue" "goal measure main" "do evaluate-views" "goal finish main"))
  (method (source "culprit") (goal "diagnose") (name "hercule") (steps "goal measure main" "goal finish main" "do show-inference"))
  (method (source "culprit") (goal "diagnose") (name "quartz")
          (steps "do list-waits" "goal measure main" "do weigh-time" "goal finish main"))
  (method (source "culprit") (goal "diagnose") (name "mtool")
          (steps "do list-waits" "try measure survey" "do choose-sites" "goal measure main" "do report-sites" "goal finish main"))

  (method (source "culprit") (goal "finish") (name "describe-and-conclude")
          (steps "goal describe" "goal recognise" "pursue" "goal conclude" "pursue"))
  (method (source "culprit") (goal "recognise") (name "take-given-pattern") (needs "given-pattern") (steps "do take-pattern"))
  (method (source "culprit") (goal "recognise") (name "recognise-from-trace") (steps "do recognise-pattern"))
  (method (source "culprit") (goal "infer") (name "test-next-level") (steps "do infer-level"))
  (method (source "culprit") (goal "describe") (name "replay-fixes") (steps "do describe-run" "do replay-proposals"))
  (method (source "culprit") (goal "conclude") (name "classify") (steps "do classify" "do place-in-phases" "do offer-remedies"))
  (method (source "culprit") (goal "conclude") (name "model-based")
          (steps "do find-fix-sets" "do classify" "do place-in-phases" "do offer-remedies"))
  (method (source "culprit") (goal "mend") (name "run-remedies") (steps "do try-remedies"))

  (method (source "culprit") (goal "instrument") (name "sample-view") (steps "do sample-view"))
  (method (source "culprit") (goal "instrument") (name "trace-view") (steps "do trace-view")))

(defrule TASKS::settings-given
  (exists (setting (experiment ~"main")))
  =>
  (assert (have (what "settings"))))

(defrule TASKS::measure-each-setting
  (chosen (goal ?goal) (method "ptopp"))
  (setting (experiment ?name&~"main"))
  =>
  (assert (post (parent ?goal) (name "measure") (subject ?name))))

(defrule TASKS::instrument-each-view
  (chosen (goal ?goal) (method "chaosmon"))
  (view (name ?name))
  =>
  (assert (post (parent ?goal) (name "instrument") (subject ?name))))

(defrule TASKS::try-remedies
  (have (what "wish-to-try"))
  (have (what "remedies"))
  (goal (id ?goal) (name "finish"))
  (not (goal (name "mend")))
  =>
  (assert (post (parent ?goal) (name "mend") (subject "main"))))

(defrule TASKS::infer-each-level
  (open-level (subject ?subject))
  (goal (id ?goal) (name "recognise"))
  =>
  (assert (post (parent ?goal) (name "infer") (subject ?subject))))
