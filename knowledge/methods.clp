; How a diagnosis is carried out. A goal is achieved once its product exists. A control rule chooses a method for it,
; and the method's transformations run as soon as what they need is there.

(deftemplate goal (slot name))
(deftemplate achieved (slot goal))
(deftemplate have (slot what))
(deftemplate aim (slot goal) (slot product))
(deftemplate method (slot name) (slot goal) (multislot transformations))
(deftemplate transformation (slot name) (slot needs) (slot makes))
(deftemplate choice (slot goal) (slot method) (slot rule))
(deftemplate task (slot transformation) (slot makes))

(deffacts repertoire
  (aim (goal "explain-run-time") (product "findings"))
  (method (name "waiting-time-analysis") (goal "explain-run-time")
          (transformations "record" "read" "analyse" "classify"))
  (transformation (name "record") (needs "command") (makes "recording"))
  (transformation (name "read") (needs "recording") (makes "trace"))
  (transformation (name "analyse") (needs "trace") (makes "candidates"))
  (transformation (name "classify") (needs "candidates") (makes "findings")))

(defrule choose-any-method
  (goal (name ?goal))
  (method (name ?method) (goal ?goal))
  (not (choice (goal ?goal)))
  =>
  (assert (choice (goal ?goal) (method ?method) (rule "choose-any-method"))))

(defrule start-transformation
  (choice (goal ?goal) (method ?method))
  (not (achieved (goal ?goal)))
  (method (name ?method) (transformations $? ?name $?))
  (transformation (name ?name) (needs ?needs) (makes ?makes))
  (have (what ?needs))
  (not (have (what ?makes)))
  =>
  (assert (task (transformation ?name) (makes ?makes))))

(defrule goal-achieved
  (goal (name ?goal))
  (aim (goal ?goal) (product ?product))
  (have (what ?product))
  =>
  (assert (achieved (goal ?goal))))
