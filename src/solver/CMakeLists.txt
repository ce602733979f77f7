culprit_layer(solver
  SOURCES classify.cpp knowledge.cpp solver.cpp wording.cpp
  USES culprit_analysis culprit_formats culprit_rules)
