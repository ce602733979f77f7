culprit_layer(base
  SOURCES command.cpp exchange.cpp files.cpp interrupt.cpp memory.cpp private_files.cpp progress.cpp secrets.cpp text.cpp units.cpp
  USES fmt::fmt Threads::Threads tsl::robin_map)
