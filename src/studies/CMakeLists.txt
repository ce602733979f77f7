culprit_layer(studies
  SOURCES compare.cpp model.cpp sweep.cpp
  USES culprit_solver)
