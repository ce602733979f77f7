; How to get an analysed run. The subject is the experiment's name. The findings rest on the one called "main".

(deffacts TASKS::experiment-methods
  (method (source "culprit") (goal "measure") (name "read-given-trace") (needs "trace") (steps "do read" "do analyse"))
  (method (source "culprit") (goal "measure") (name "attach-and-search") (needs "process")
          (steps "do search-online" "do read" "do analyse"))
  (method (source "culprit") (goal "measure") (name "experiment") (needs "command")
          (steps "goal prepare" "goal configure" "goal obtain" "do read" "do analyse"))
  (method (source "culprit") (goal "measure") (name "make-do-with-last-run") (needs "command") (steps "do adopt-run"))

  (method (source "culprit") (goal "prepare") (name "use-as-it-is") (steps))

  (method (source "culprit") (goal "configure") (name "trace") (steps "do configure"))
  (method (source "culprit") (goal "configure") (name "trace-exhaustively") (steps "do configure"))
  (method (source "culprit") (goal "configure") (name "sample") (steps "do configure"))
  (method (source "culprit") (goal "configure") (name "sample-coarsely") (steps "do configure"))

  (method (source "culprit") (goal "obtain") (name "reuse-stored-run") (needs "leave-to-reuse") (steps "do reuse-run"))
  (method (source "culprit") (goal "obtain") (name "run-program") (steps "do run-program")))

(defrule TASKS::trace-exhaustively
  (chosen (method "trace-exhaustively") (subject ?experiment))
  (not (have (what "need-to-trace-all")))
  =>
  (assert (plan (experiment ?experiment) (burst 65536) (calls-per-s 16384))))

(defrule TASKS::sample
  (chosen (method "sample") (subject ?experiment))
  =>
  (assert (plan (experiment ?experiment) (samples-per-s 251) (burst 128) (calls-per-s 32) (fold 0.02))))

(defrule TASKS::sample-coarsely
  (chosen (method "sample-coarsely") (subject ?experiment))
  =>
  (assert (plan (experiment ?experiment) (samples-per-s 31) (burst 16) (calls-per-s 4) (fold 0.1))))

(defrule TASKS::trace-every-call
  (have (what "need-to-trace-all"))
  =>
  (assert (plan (experiment "main") (burst 1e9) (calls-per-s 1e9))))
