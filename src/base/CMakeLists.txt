culprit_layer(base
  SOURCES exchange.cpp files.cpp memory.cpp text.cpp units.cpp
  USES fmt::fmt Threads::Threads tsl::robin_map)
