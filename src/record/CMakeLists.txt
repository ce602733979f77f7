culprit_layer(record
  SOURCES address_space.cpp arena.cpp blocks.cpp bursts.cpp child.cpp clocks.cpp event_writer.cpp job.cpp machine.cpp
          manifest.cpp modules.cpp namer.cpp perf_sampler.cpp proc.cpp recorder.cpp recover.cpp scheduler_poll.cpp
          sealer.cpp stack_table.cpp variable_sampler.cpp
          loads.cpp memory_image.cpp
          memory/access_filter.cpp memory/calibration.cpp memory/owners.cpp
  USES culprit_base culprit_wire culprit_symbols
  PRIVATE system::zstd nlohmann_json::nlohmann_json)
