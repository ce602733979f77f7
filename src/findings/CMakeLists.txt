culprit_layer(findings COLD
  SOURCES classify.cpp formula.cpp hang.cpp knowledge.cpp processes.cpp verdict.cpp wording.cpp
  USES culprit_analysis culprit_formats culprit_rules
  PRIVATE system::muparser)
