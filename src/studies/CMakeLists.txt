culprit_layer(studies COLD
  SOURCES compare.cpp devices.cpp model.cpp sweep.cpp
  USES culprit_solver)
