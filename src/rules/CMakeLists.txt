culprit_layer(rules COLD SOURCES engine.cpp interpreter.cpp sandbox.cpp USES culprit_base PRIVATE system::clips)
