; Requests that cannot be met. They are refused before anything runs.

(defrule CONTROL::faults-are-one-or-the-other
  (requirement (name "independent-faults"))
  (requirement (name "interacting-faults"))
  =>
  (assert (refusal (text "--require: faults cannot be both independent and interacting. Leave one out."))))

(defrule CONTROL::ptopp-needs-settings
  (asked (methodology "ptopp"))
  (not (setting (experiment ~"main")))
  =>
  (assert (refusal (text "--methodology ptopp compares runs. Give a program with --param NAME=1,2,4 or --serial 'COMMAND'."))))

(defrule CONTROL::settings-need-ptopp
  (asked (methodology "w3"|"chaosmon"|"hercule"|"chitra"|"quartz"|"mtool"))
  (setting (experiment ~"main"))
  =>
  (assert (refusal (text "several values of --param, and --serial, are for --methodology ptopp. Choose that, or give one value."))))

(defrule CONTROL::chaosmon-needs-views
  (asked (methodology "chaosmon"))
  (not (have (what "model")))
  =>
  (assert (refusal (text "--methodology chaosmon needs a model of the application. Give one with --views FILE."))))

(defrule CONTROL::jobs-have-no-focus
  (have (what "job"))
  (or (chosen (method "w3"|"chaosmon"|"chitra"|"quartz"|"mtool")) (have (what "claims")))
  =>
  (assert (refusal (text "that methodology or hypothesis needs the whole trace in one process. Leave out --distributed."))))

(defrule CONTROL::verifying-needs-a-program
  (have (what "wish-to-verify"))
  (not (have (what "command")))
  =>
  (assert (refusal (text "--verify runs the program again, and a trace cannot be run. Give the program after '--'."))))

(defrule CONTROL::trying-needs-a-program
  (have (what "wish-to-try"))
  (not (have (what "command")))
  =>
  (assert (refusal (text "--try runs the program again with other settings, so it must start it. Give the program after '--'."))))

(defrule CONTROL::attaching-has-one-methodology
  (have (what "process"))
  (or (asked (methodology "ptopp"|"chaosmon"|"chitra"|"mtool")) (have (what "model")))
  =>
  (assert (refusal (text "--pid searches with w3, and other methodologies must start the program. Give it after '--'."))))
