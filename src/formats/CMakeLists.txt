culprit_layer(formats
  SOURCES clock_fit.cpp open.cpp
          text/csv.cpp text/decimals.cpp text/input.cpp text/numbers.cpp
          events/assemble.cpp events/catalogue.cpp events/damage.cpp events/drifts.cpp events/meetings.cpp
          events/messages.cpp events/mpi_records.cpp events/offsets.cpp events/roles.cpp events/thread_records.cpp
          events/track.cpp events/unify.cpp
          chrome/fields.cpp chrome/file.cpp chrome/kineto.cpp chrome/reader.cpp chrome/scanner.cpp chrome/threads.cpp
          csv/reader.cpp
          gpu/collectives.cpp gpu/hosts.cpp gpu/job.cpp gpu/links.cpp gpu/names.cpp gpu/nsight.cpp gpu/queues.cpp
          gpu/wiring.cpp
          otf2/definitions.cpp otf2/events.cpp otf2/library.cpp otf2/reader.cpp
          paraver/extrae.cpp paraver/labels.cpp paraver/reader.cpp paraver/threads.cpp
  WARM export/chrome.cpp export/folded.cpp export/otf2.cpp export/output.cpp export/timeline.cpp
       export/vocabulary.cpp
       recording/accesses.cpp recording/calls.cpp recording/code.cpp recording/coverage.cpp recording/damage.cpp
       recording/launchers.cpp recording/layout.cpp recording/locations.cpp recording/marks.cpp recording/openmp.cpp
       recording/part.cpp recording/parts.cpp recording/reader.cpp recording/rests.cpp recording/samples.cpp
       recording/sieve.cpp recording/survey.cpp recording/transactions.cpp recording/usage.cpp
       recording/languages/java.cpp recording/languages/javascript.cpp recording/languages/languages.cpp
       recording/languages/onetbb.cpp recording/languages/python.cpp recording/languages/relays.cpp
       recording/mpi/calls.cpp recording/mpi/causality.cpp recording/mpi/dependencies.cpp recording/mpi/job.cpp
       recording/mpi/polling.cpp recording/mpi/ranks.cpp recording/mpi/traffic.cpp recording/mpi/unrecorded.cpp
       recording/waits/channels.cpp recording/waits/deliveries.cpp recording/waits/enders.cpp
       recording/waits/handoffs.cpp recording/waits/library_locks.cpp recording/waits/locks.cpp
       recording/waits/lost_signals.cpp
       recording/waits/notices.cpp recording/waits/polling.cpp recording/waits/polling_for_work.cpp
       recording/waits/process_locks.cpp recording/waits/timeouts.cpp recording/waits/timers.cpp recording/waits/unwrapped.cpp
  USES culprit_trace culprit_record
  PRIVATE simdjson::simdjson SQLite::SQLite3 system::otf2 system::zlib)
