culprit_layer(models COLD
  SOURCES difference.cpp distributions.cpp
          behaviour/contingency.cpp behaviour/describe.cpp behaviour/ensemble.cpp behaviour/markov.cpp
          behaviour/phases.cpp behaviour/spectrum.cpp behaviour/transforms.cpp behaviour/tree.cpp
          input/measurements.cpp input/measurements_json.cpp input/measurements_table.cpp
          input/state_table.cpp input/timelines.cpp
          scaling/fit.cpp scaling/regression.cpp scaling/study.cpp
  USES culprit_analysis culprit_formats
  PRIVATE Boost::headers Eigen3::Eigen nlohmann_json::nlohmann_json)
