; The facts of a search. The engine reads and asserts these, and knows no goal or method by name but "diagnose".

; ---- The task vocabulary

; A goal is achieved once there is its product: for its subject or, with `subject` given here, for that. One with no
; aim is achieved when a method has been carried out. Any rule may also assert `achieved`.
(deftemplate aim (slot goal) (slot product) (slot subject (default any)))
(deftemplate achieved (slot goal))

; Each step is "goal NAME [SUBJECT]", "try NAME [SUBJECT]" for a goal that may fail, "do TRANSFORMATION [SUBJECT]", or
; "pursue", which works through the goals that rules have posted. The subject is the goal's own unless it is given.
(deftemplate method (slot name) (slot goal) (multislot needs) (multislot steps) (slot source (default "user")))

; A user's own has a script (a program and its arguments), a question, or both. One that is planning also runs
; under --plan.
(deftemplate transformation
  (slot name) (multislot needs) (slot makes (default "")) (multislot script) (slot ask (default ""))
  (slot is-planning (default 0)))

(deftemplate methodology (slot name) (slot method))
(deftemplate known-requirement (slot name))

; A class of problem. It holds where its metrics take more than `threshold` of the working threads' time. It is refined
; into the classes whose parent it is, and then along its axes: "object", "code", "location" and "when". The metrics are
; "cpu", "faults", "io", "sleep", "lock", "barrier", "message" and "handoff".
(deftemplate why (slot name) (slot parent (default "")) (multislot metrics) (slot threshold) (multislot axes))

; ---- The state of the search

(deftemplate goal (slot id) (slot name) (slot subject))
(deftemplate users-goal (slot goal))
(deftemplate deciding (slot goal) (slot name) (slot subject))
(deftemplate option (slot method) (slot weight (default 0)) (slot rule))
(deftemplate chosen (slot goal) (slot method) (slot subject))
(deftemplate carried-out (slot goal))
(deftemplate have (slot what) (slot subject (default "")))
(deftemplate result (slot transformation) (slot subject) (slot text) (slot number))  ; a script's last line, or an answer

; ---- What the user asked for

(deftemplate asked (slot methodology))
(deftemplate requirement (slot name))
(deftemplate budget (slot runs-left))
(deftemplate setting (slot experiment) (slot order))  ; from --serial and --param
(deftemplate view (slot name) (slot source) (slot aggregate) (slot filters-length))
(deftemplate outside-work (slot text))  ; from `culprit runs note`

; ---- What experiments have shown. A share is of the run's time, summed over locations.

(deftemplate metric (slot experiment) (slot name) (slot share))
(deftemplate hypothesis
  (slot id) (slot parent) (slot why) (slot axis) (slot depth) (slot object) (slot function) (slot is-timed)
  (slot from))  ; as a share of the run
(deftemplate measurement (slot hypothesis) (slot value) (slot peak))
(deftemplate site (slot function) (slot share) (slot calls-per-s))
(deftemplate region (slot name) (slot calls) (slot inclusive) (slot exclusive) (slot share))
(deftemplate wait (slot kind) (slot function) (slot seconds) (slot share))
(deftemplate suspect (slot id) (slot shape) (slot gain-share) (slot lost-share))  ; a candidate, before it is classified
; How an experiment differs from base instrumentation.
(deftemplate footprint (slot experiment) (slot slowdown) (slot period-change) (slot distance) (slot repeats) (slot limit))
(deftemplate view-value (slot view) (slot group) (slot value))

; ---- Read back by the engine

; Of the methods for the goal that is being decided, and of the goals that are posted, the heaviest goes first.
(deftemplate prefer (slot method) (slot weight (default 1)) (slot rule))
(deftemplate reject (slot method) (slot weight (default 1)) (slot rule))
(deftemplate post (slot parent (default 0)) (slot name) (slot subject (default "")))
(deftemplate pursue (slot goal) (slot weight (default 1)) (slot rule))
(deftemplate abandon (slot goal) (slot weight (default 1)) (slot rule))
(deftemplate refusal (slot text))

; Changes to an experiment's measurement plan. Past a burst of calls and a rate, a site keeps sums for each `fold`
; seconds. The families are "locks", "handoffs", "sleeps", "io", "lifetimes", "openmp", "mpi", "marks",
; "transactions" and "allocations".
(deftemplate plan (slot experiment) (slot samples-per-s) (slot burst) (slot calls-per-s) (slot fold) (multislot without)
  (slot one-thread (default 0)))
(deftemplate disturbed (slot experiment) (slot is-plain (default 0)))
(deftemplate measure-at (slot function))
(deftemplate judgement (slot hypothesis) (slot verdict) (slot value) (slot threshold))

; A fix to replay: the function, with all that it calls, takes `factor` of its time. It becomes a candidate of this shape.
(deftemplate proposal (slot shape) (slot function) (slot factor (default 0.0)))
(deftemplate may-interact (slot suspect))
