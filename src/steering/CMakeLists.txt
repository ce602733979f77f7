culprit_layer(steering COLD
  SOURCES counter.cpp expression.cpp monitor.cpp policy.cpp steering.cpp tuner.cpp tuning.cpp
  USES culprit_findings culprit_live
  PRIVATE tomlplusplus::tomlplusplus)
