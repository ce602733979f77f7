; Culprit's own transformations.

(deffacts TASKS::transformations
  (transformation (name "list-waits") (makes "leave-to-focus") (is-planning 1))
  (transformation (name "configure") (needs "command") (makes "plan") (is-planning 1))
  (transformation (name "reuse-run") (needs "plan") (makes "recording") (is-planning 1))
  (transformation (name "run-program") (needs "plan") (makes "recording") (is-planning 1))
  (transformation (name "search-online") (needs "process") (makes "recording"))
  (transformation (name "adopt-run") (needs "analysis") (makes "analysis"))
  (transformation (name "read") (makes "timelines"))
  (transformation (name "analyse") (needs "timelines") (makes "analysis"))

  (transformation (name "describe-run") (needs "analysis") (makes "profile"))
  (transformation (name "replay-proposals") (needs "profile") (makes "suspects"))
  (transformation (name "find-fix-sets") (needs "suspects") (makes "fix-sets"))
  (transformation (name "classify") (needs "suspects") (makes "findings"))

  (transformation (name "run-on-one-core") (needs "analysis" "command") (makes "lone-run"))
  (transformation (name "offer-remedies") (needs "findings") (makes "remedies"))
  (transformation (name "try-remedies") (needs "remedies" "command") (makes "trials"))

  (transformation (name "pose-hypotheses") (makes "hypotheses") (is-planning 1))
  (transformation (name "test-hypothesis") (needs "analysis" "leave-to-focus") (makes "verdict"))
  (transformation (name "refine-hypothesis") (needs "analysis" "leave-to-focus") (makes "refinements"))
  (transformation (name "sum-up-search") (needs "findings") (makes "conclusions"))

  (transformation (name "compare-runs") (needs "analysis") (makes "speed-up"))
  (transformation (name "weigh-time") (needs "analysis" "leave-to-focus") (makes "weighted-time"))
  (transformation (name "choose-sites") (needs "leave-to-focus") (makes "sites"))
  (transformation (name "report-sites") (needs "analysis" "leave-to-focus") (makes "site-times"))

  (transformation (name "recognise-pattern") (needs "analysis") (makes "pattern"))
  (transformation (name "take-pattern") (needs "analysis" "given-pattern") (makes "pattern"))
  (transformation (name "infer-level") (needs "pattern") (makes "observations"))
  (transformation (name "show-inference") (needs "findings") (makes "inference-table"))

  (transformation (name "pose-views") (needs "model") (makes "views") (is-planning 1))
  (transformation (name "trace-view") (needs "views") (makes "probe") (is-planning 1))
  (transformation (name "sample-view") (needs "views") (makes "probe") (is-planning 1))
  (transformation (name "evaluate-views") (needs "analysis" "leave-to-focus") (makes "view-values")))
