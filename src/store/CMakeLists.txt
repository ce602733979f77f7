culprit_layer(store SOURCES searches.cpp store.cpp USES culprit_base culprit_diagnosis PRIVATE SQLite::SQLite3)
