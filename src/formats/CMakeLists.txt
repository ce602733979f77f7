culprit_layer(formats
  SOURCES recording/calls.cpp recording/code.cpp recording/idioms.cpp recording/layout.cpp recording/locations.cpp
          recording/reader.cpp recording/usage.cpp
  USES culprit_trace culprit_record)
