culprit_layer(solver
  SOURCES classify.cpp conclude.cpp knowledge.cpp solver.cpp wording.cpp
          engine/partner.cpp engine/search.cpp
          experiments/analyses.cpp experiments/inputs.cpp experiments/runs.cpp experiments/scripts.cpp
          methodologies/profiles.cpp methodologies/ptopp.cpp methodologies/w3.cpp
          views/model.cpp views/views.cpp
  USES culprit_analysis culprit_formats culprit_rules culprit_store
  PRIVATE tomlplusplus::tomlplusplus)
