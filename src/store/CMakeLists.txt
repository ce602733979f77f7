culprit_layer(store COLD SOURCES folder.cpp removal.cpp searches.cpp store.cpp USES culprit_base culprit_diagnosis PRIVATE SQLite::SQLite3)
