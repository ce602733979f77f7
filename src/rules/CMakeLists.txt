culprit_layer(rules SOURCES engine.cpp interpreter.cpp sandbox.cpp USES culprit_base PRIVATE system::clips)
