; Which method to take. Of equally heavy ones, the engine takes the first that was declared.

(defglobal
  ; A survey is rough, so locks count as idle only at this many times less than the least cost.
  ?*least-cost-over-idle-lock* = 10
  ; A fix that gains this many times less than its suspect loses is probably masked by another.
  ?*loss-over-masked-gain* = 4)

(defrule CONTROL::first-that-applies
  (option (method ?method))
  =>
  (assert (prefer (method ?method) (weight 0) (rule "first-that-applies"))))

(defrule CONTROL::users-method-first
  (option (method ?method))
  (method (name ?method) (source "user"))
  =>
  (assert (prefer (method ?method) (weight 5) (rule "users-method-first"))))

(defrule CONTROL::named-methodology
  (deciding (name "diagnose"))
  (asked (methodology ?name))
  (methodology (name ?name) (method ?method))
  =>
  (assert (prefer (method ?method) (weight 100) (rule "named-methodology"))))

(defrule CONTROL::several-settings
  (deciding (name "diagnose"))
  (have (what "settings"))
  =>
  (assert (prefer (method "ptopp") (weight 30) (rule "several-settings"))))

(defrule CONTROL::views-given
  (deciding (name "diagnose"))
  (have (what "model"))
  =>
  (assert (prefer (method "chaosmon") (weight 20) (rule "views-given"))))

(defrule CONTROL::search-for-time-or-little-data
  (deciding (name "diagnose"))
  (requirement (name "timed"|"minimize-data"))
  (not (have (what "job")))
  =>
  (assert (prefer (method "w3") (weight 10) (rule "search-for-time-or-little-data"))))

(defrule CONTROL::overhead-is-limited
  (deciding (name "diagnose"))
  (have (what "overhead-limit"))
  (budget (runs-left ?runs&:(> ?runs 1)))
  =>
  (assert (prefer (method "chitra") (weight 8) (rule "overhead-is-limited"))))

(defrule CONTROL::second-run-shows-inflation
  (deciding (name "diagnose"))
  (budget (runs-left ?runs&:(> ?runs 1)))
  (not (have (what "wish-to-verify"|"wish-to-try")))
  (not (requirement (name "minimize-runs")))
  =>
  (assert (prefer (method "analysis-with-lone-run") (weight 2) (rule "second-run-shows-inflation"))))

(defrule CONTROL::one-run-explains-most
  (deciding (name "diagnose"))
  =>
  (assert (prefer (method "waiting-time-analysis") (weight 1) (rule "one-run-explains-most"))))

; Methodologies share their goals, so when one has failed the next would too.
(defrule CONTROL::no-second-methodology
  (deciding (name "diagnose"))
  (chosen (goal 0.0))
  (option (method ?method))
  =>
  (assert (reject (method ?method) (weight 1) (rule "no-second-methodology"))))

; ---- Measuring

(defrule CONTROL::all-in-one-trace
  (deciding (name "configure"))
  =>
  (assert (prefer (method "trace") (weight 1) (rule "all-in-one-trace"))))

(defrule CONTROL::only-run-must-show-all
  (deciding (name "configure"))
  (requirement (name "minimize-runs"))
  =>
  (assert (prefer (method "trace-exhaustively") (weight 1.5) (rule "only-run-must-show-all"))))

(defrule CONTROL::sampling-stores-least
  (deciding (name "configure"))
  (requirement (name "minimize-data"))
  (not (have (what "need-to-trace-all")))
  =>
  (assert (prefer (method "sample") (weight 2) (rule "sampling-stores-least"))))

(defrule CONTROL::sample-outside-chosen-sites
  (deciding (name "configure"))
  (chosen (method "mtool"))
  (have (what "analysis") (subject "survey"))
  =>
  (assert (prefer (method "sample") (weight 2) (rule "sample-outside-chosen-sites"))))

(defrule CONTROL::survey-is-coarse
  (deciding (name "configure") (subject "survey"))
  =>
  (assert (prefer (method "sample-coarsely") (weight 3) (rule "survey-is-coarse"))))

(defrule CONTROL::lighter-is-sampled
  (deciding (name "configure") (subject "lighter"))
  =>
  (assert (prefer (method "sample") (weight 3) (rule "lighter-is-sampled"))))

(defrule CONTROL::lightest-is-one-thread
  (deciding (name "configure") (subject "one-thread"))
  =>
  (assert (prefer (method "sample-one-thread") (weight 3) (rule "lightest-is-one-thread"))))

; Times are compared, and those of a stored run are from another hour.
(defrule CONTROL::compare-only-fresh-runs
  (deciding (name "obtain"))
  (chosen (method "chitra"|"analysis-with-lone-run"))
  =>
  (assert (reject (method "reuse-stored-run") (weight 1) (rule "compare-only-fresh-runs"))))

(defrule CONTROL::reuse-before-running
  (deciding (name "obtain"))
  =>
  (assert (prefer (method "reuse-stored-run") (weight 1) (rule "reuse-before-running"))))

(defrule CONTROL::no-runs-left
  (deciding (name "measure"))
  (budget (runs-left 0.0))
  =>
  (assert (reject (method "experiment") (weight 1) (rule "no-runs-left"))))

(defrule CONTROL::may-still-run
  (deciding (name "measure"))
  (budget (runs-left ?runs&:(> ?runs 0)))
  =>
  (assert (reject (method "make-do-with-last-run") (weight 1) (rule "may-still-run"))))

(defrule CONTROL::survey-the-kinds-first
  (deciding (name "evaluate") (subject ?id))
  (hypothesis (id ?id) (axis "why"))
  (requirement (name "minimize-data"))
  (not (requirement (name "minimize-runs")))
  (not (have (what "analysis") (subject "main")))
  (or (have (what "analysis") (subject "survey")) (budget (runs-left ?runs&:(> ?runs 1))))
  =>
  (assert (prefer (method "measure-in-survey") (weight 2) (rule "survey-the-kinds-first"))))

(defrule CONTROL::test-all-in-one-run
  (deciding (name "evaluate"))
  =>
  (assert (prefer (method "directly-measure") (weight 1) (rule "test-all-in-one-run"))))

(defrule CONTROL::why-before-where
  (deciding (name "refine") (subject ?id))
  (hypothesis (id ?id) (why ?why))
  (why (parent ?why))
  =>
  (assert (prefer (method "refine-by-kind") (weight 2) (rule "why-before-where"))))

(defrule CONTROL::where-needs-detail
  (deciding (name "refine"))
  =>
  (assert (prefer (method "refine-by-resource") (weight 1) (rule "where-needs-detail"))))

; A lock's calls are most of the data, and say nothing if nobody waits.
(defrule CONTROL::leave-out-idle-locks
  (requirement (name "minimize-data"))
  (metric (experiment "survey") (name "lock") (share ?share&:(< ?share (/ ?*least-cost* ?*least-cost-over-idle-lock*))))
  (metric (experiment "survey") (name "handoff") (share ?queues&:(< ?queues ?*least-cost*)))
  =>
  (assert (plan (experiment "main") (without "locks"))))

(defrule CONTROL::measure-where-it-costs
  (site (function ?function) (share ?share&:(>= ?share ?*least-gain-share*)) (calls-per-s ?rate&:(< ?rate ?*most-traced-calls*)))
  =>
  (assert (measure-at (function ?function))))

; ---- ChaosMon's planner

(defrule CONTROL::single-events-need-a-trace
  (deciding (name "instrument") (subject ?name))
  (or (view (name ?name) (source "events") (aggregate "min"|"max")) (view (name ?name) (source "events") (filters-length 1.0)))
  =>
  (assert (prefer (method "trace-view") (weight 2) (rule "single-events-need-a-trace"))))

(defrule CONTROL::sums-can-be-sampled
  (deciding (name "instrument"))
  =>
  (assert (prefer (method "sample-view") (weight 1) (rule "sums-can-be-sampled"))))

(defrule CONTROL::variables-are-read-from-outside
  (deciding (name "instrument") (subject ?name))
  (view (name ?name) (source "variable"))
  =>
  (assert (reject (method "trace-view") (weight 1) (rule "variables-are-read-from-outside"))))

; ---- Concluding

(defrule CONTROL::faults-are-independent
  (deciding (name "conclude"))
  (requirement (name "independent-faults"))
  =>
  (assert (prefer (method "classify") (weight 4) (rule "faults-are-independent"))))

(defrule CONTROL::faults-may-interact
  (deciding (name "conclude"))
  (requirement (name "interacting-faults"))
  =>
  (assert (prefer (method "model-based") (weight 3) (rule "faults-may-interact"))))

(defrule CONTROL::large-losses-gain-little
  (deciding (name "conclude"))
  (may-interact (suspect ?one))
  (may-interact (suspect ~?one))
  (suspect (id ?one) (gain-share ?gain) (lost-share ?lost&:(< (* ?*loss-over-masked-gain* ?gain) ?lost)))
  =>
  (assert (prefer (method "model-based") (weight 2) (rule "large-losses-gain-little"))))

(defrule CONTROL::no-sign-of-interaction
  (deciding (name "conclude"))
  =>
  (assert (prefer (method "classify") (weight 1) (rule "no-sign-of-interaction"))))

(defrule CONTROL::any-fix-may-interact
  (requirement (name "interacting-faults"))
  (suspect (id ?id) (shape ~"polling"&~"spin"&~"binding") (lost-share ?lost&:(>= ?lost ?*least-gain-share*)))
  =>
  (assert (may-interact (suspect ?id))))

; Unasked, only the fixes that cannot be noise are tried together.
(defrule CONTROL::plain-fix-may-interact
  (suspect (id ?id) (shape "lock"|"call"|"stage") (lost-share ?lost&:(>= ?lost ?*notable-share*)))
  =>
  (assert (may-interact (suspect ?id))))
