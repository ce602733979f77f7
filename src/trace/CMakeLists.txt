culprit_layer(trace SOURCES calls.cpp code.cpp USES culprit_base culprit_diagnosis)
