#pragma once

// One scaling law: a constant, and a few products of powers and logarithms of the parameters.

#include <array>
#include <limits>

#include "models/input/measurements.hpp"

namespace culprit::models {

/// x^(numerator / denominator) * log2(x)^logarithms
struct Factor {
  int numerator = 0;
  int denominator = 1;
  int logarithms = 0;

  auto operator<=>(const Factor&) const = default;
  [[nodiscard]] bool is_one() const { return numerator == 0 && logarithms == 0; }
  [[nodiscard]] double at(double value) const;
};

using Term = std::array<Factor, most_parameters>;

struct Sample {
  Point at;
  double value = 0;
  double weight = 1;  ///< One over the size of its error, in proportion to the others'.
};

struct Fit {
  std::vector<Term> terms;
  std::vector<double> coefficients;  ///< The constant's, and then each term's.
  /// The root mean square of the weighted errors at each point, when it is left out. Infinite if there is no fit.
  double error = std::numeric_limits<double>::infinity();

  [[nodiscard]] double at(const Point& point) const;
  [[nodiscard]] std::string formula(const std::vector<std::string>& parameters) const;
};

/// By weighted least squares.
Fit regress(const std::vector<Sample>& samples, std::vector<Term> terms);

/// How far from the fit a new measurement at the point would be, 19 times out of 20. `least_error` is what is known of
/// the weighted errors from repeats.
double prediction_width(const std::vector<Sample>& samples, const Fit& fit, const Point& point, double least_error);

}  // namespace culprit::models
