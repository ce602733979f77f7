culprit_layer(live COLD
  SOURCES agent.cpp changes.cpp debugger.cpp exit_watch.cpp gauge.cpp image.cpp knobs.cpp mailbox.cpp measure.cpp
          pipe.cpp process.cpp session.cpp stop_x86_64.cpp variable.cpp
          probes/body_x86_64.cpp probes/detour_x86_64.cpp probes/hooks_x86_64.cpp probes/patcher.cpp probes/probes.cpp
          sampling/python.cpp sampling/sampler.cpp sampling/threads.cpp
          transcript/channels.cpp transcript/holders.cpp transcript/locks.cpp transcript/meetings.cpp
          transcript/sockets.cpp transcript/standstill.cpp transcript/transcript.cpp transcript/waits.cpp
          transcript/work.cpp transcript/writer.cpp
  USES culprit_diagnosis culprit_formats culprit_record
  PRIVATE system::zydis nlohmann_json::nlohmann_json)
target_include_directories(culprit_live PRIVATE ${PROJECT_SOURCE_DIR}/include)
