culprit_layer(solver COLD
  SOURCES conclude.cpp solver.cpp
          engine/partner.cpp engine/search.cpp
          experiments/analyses.cpp experiments/inputs.cpp experiments/runs.cpp experiments/scripts.cpp
          experiments/one_core.cpp experiments/standard_input.cpp
          hypotheses/claims.cpp hypotheses/perturbation.cpp hypotheses/phases.cpp hypotheses/suspects.cpp hypotheses/verify.cpp
          keeping/keep.cpp keeping/pending_run.cpp
          methodologies/profiles.cpp methodologies/ptopp.cpp methodologies/w3.cpp
          online/search.cpp
          patterns/inference.cpp patterns/instance.cpp patterns/joining.cpp
          remedies/command_settings.cpp remedies/outputs.cpp remedies/trials.cpp
          views/model.cpp views/views.cpp
  USES culprit_findings culprit_models culprit_steering culprit_store
  PRIVATE tomlplusplus::tomlplusplus)
