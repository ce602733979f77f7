; MAIN has the facts, and the rules that make findings of them. TASKS has the task vocabulary: goals, methods and
; transformations, which say what can be done. CONTROL says what to do, and is the only place with a policy.

(defmodule MAIN (export ?ALL))
(defmodule TASKS (import MAIN ?ALL))
(defmodule CONTROL (import MAIN ?ALL))
