; When a goal is achieved, and which methods are open to it.

(deffacts TASKS::aims
  (aim (goal "diagnose") (product "findings") (subject "main"))
  (aim (goal "conclude") (product "findings") (subject "main"))
  (aim (goal "describe") (product "suspects") (subject "main"))
  (aim (goal "measure") (product "analysis"))
  (aim (goal "configure") (product "plan"))
  (aim (goal "obtain") (product "recording"))
  (aim (goal "evaluate") (product "verdict")))

(defrule TASKS::product-exists
  (goal (id ?id) (name ?name) (subject ?own))
  (aim (goal ?name) (product ?product) (subject ?wanted))
  (have (what ?product) (subject ?subject&:(eq ?subject (either (eq ?wanted any) ?own ?wanted))))
  =>
  (assert (achieved (goal ?id))))

(defrule TASKS::method-carried-out
  (carried-out (goal ?id))
  (goal (id ?id) (name ?name))
  (not (aim (goal ?name)))
  =>
  (assert (achieved (goal ?id))))

(defrule TASKS::method-applies
  (deciding (name ?goal))
  (method (name ?method) (goal ?goal) (needs $?needs))
  (not (and (method (name ?method) (goal ?goal) (needs $? ?need $?)) (not (have (what ?need)))))
  =>
  (assert (option (method ?method))))
