culprit_layer(trace SOURCES code.cpp storage.cpp USES culprit_base culprit_diagnosis)
