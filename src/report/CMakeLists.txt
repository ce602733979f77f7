culprit_layer(report
  SOURCES evidence.cpp behaviour.cpp comparison.cpp json.cpp json_live.cpp json_studies.cpp live.cpp scaling.cpp page.cpp pattern.cpp search.cpp text.cpp
  USES culprit_base culprit_diagnosis culprit_store
  PRIVATE nlohmann_json::nlohmann_json)
