#pragma once

// How measurements change with up to three parameters.

#include <optional>
#include <string>
#include <vector>

namespace culprit::diagnosis {

/// A value for each parameter.
using Point = std::vector<double>;

struct Prediction {
  Point at;
  double value = 0;
  double low = 0;
  double high = 0;
};

/// A law along one parameter, with the others fixed.
struct Curve {
  std::size_t parameter = 0;
  std::vector<Prediction> points;
};

struct Law {
  std::string name;
  std::string group;  ///< Those of one group compete for being the bottleneck.
  std::string formula;
  std::optional<double> error;  ///< At points that were left out of the fit, as a share.
  std::vector<Prediction> measured;
  std::vector<Prediction> predictions;
  std::vector<std::string> warnings;
  std::vector<Curve> curves;  ///< Empty unless they were asked for.
};

/// From this size on, another law of the group is the largest.
struct Takeover {
  std::string group;
  std::string parameter;
  double at = 0;
  std::string from;  ///< Empty for the one that leads at the smallest size.
  std::string to;
  bool is_measured = false;
};

struct Scaling {
  std::string subject;
  std::vector<std::string> parameters;
  std::size_t runs = 0;  ///< 0 if it was read from a file.
  std::vector<Law> laws;
  std::vector<Takeover> takeovers;
  std::vector<std::string> warnings;
};

}  // namespace culprit::diagnosis
