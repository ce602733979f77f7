culprit_layer(base SOURCES files.cpp text.cpp units.cpp USES fmt::fmt Threads::Threads)
