culprit_layer(report
  SOURCES evidence.cpp json.cpp page.cpp pattern.cpp search.cpp text.cpp
  USES culprit_base culprit_diagnosis culprit_store
  PRIVATE nlohmann_json::nlohmann_json)
