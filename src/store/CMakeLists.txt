culprit_layer(store SOURCES store.cpp USES culprit_base culprit_diagnosis PRIVATE SQLite::SQLite3)
