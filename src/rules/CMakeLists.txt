culprit_layer(rules SOURCES engine.cpp USES culprit_base PRIVATE system::clips)
