culprit_layer(symbols
  SOURCES access.cpp binary.cpp code_map.cpp debug_file.cpp debug_info.cpp demangle.cpp entries.cpp known.cpp loops_x86_64.cpp
          operands_x86_64.cpp purpose.cpp symbolizer.cpp unwinder.cpp variables.cpp
  USES culprit_base culprit_wire
  PRIVATE system::dw system::elf system::iberty system::zlib system::zydis)
