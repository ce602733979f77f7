culprit_layer(solver
  SOURCES classify.cpp conclude.cpp formula.cpp hang.cpp knowledge.cpp solver.cpp wording.cpp
          engine/partner.cpp engine/search.cpp
          experiments/analyses.cpp experiments/inputs.cpp experiments/runs.cpp experiments/scripts.cpp
          experiments/standard_input.cpp
          hypotheses/claims.cpp hypotheses/perturbation.cpp hypotheses/phases.cpp hypotheses/suspects.cpp hypotheses/verify.cpp
          keeping/keep.cpp keeping/pending_run.cpp
          studies/compare.cpp studies/model.cpp studies/sweep.cpp
          methodologies/profiles.cpp methodologies/ptopp.cpp methodologies/w3.cpp
          online/counter.cpp online/expression.cpp online/monitor.cpp online/policy.cpp online/search.cpp online/steering.cpp
          online/tuner.cpp online/tuning.cpp
          patterns/inference.cpp patterns/instance.cpp patterns/joining.cpp
          views/model.cpp views/views.cpp
  USES culprit_analysis culprit_formats culprit_live culprit_models culprit_rules culprit_store
  PRIVATE system::muparser tomlplusplus::tomlplusplus)
