culprit_layer(record
  SOURCES address_space.cpp arena.cpp arena_file.cpp blocked_call.cpp blocks.cpp bursts.cpp child.cpp clocks.cpp
          destination.cpp event_writer.cpp generated_code.cpp governor.cpp
          job.cpp loads.cpp lookout.cpp machine.cpp manifest.cpp
          managed_stacks.cpp memory_image.cpp modules.cpp namer.cpp
          perf_sampler.cpp proc.cpp recorder.cpp recover.cpp scheduler_poll.cpp scratch.cpp sealer.cpp
          signal_witness.cpp stack_table.cpp switch_price.cpp totals.cpp variable_sampler.cpp while_loops.cpp
          memory/access_filter.cpp memory/calibration.cpp memory/owners.cpp
  USES culprit_base culprit_diagnosis culprit_wire culprit_symbols
  PRIVATE system::zstd nlohmann_json::nlohmann_json)
