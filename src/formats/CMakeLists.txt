culprit_layer(formats
  SOURCES clock_fit.cpp
          recording/calls.cpp recording/code.cpp recording/idioms.cpp recording/layout.cpp recording/locations.cpp
          recording/marks.cpp recording/openmp.cpp recording/part.cpp recording/parts.cpp recording/reader.cpp
          recording/usage.cpp
          recording/mpi/calls.cpp recording/mpi/causality.cpp recording/mpi/dependencies.cpp recording/mpi/job.cpp
          recording/mpi/polling.cpp recording/mpi/ranks.cpp recording/mpi/traffic.cpp
  USES culprit_trace culprit_record)
