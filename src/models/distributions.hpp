#pragma once

#include <cstddef>
#include <span>

namespace culprit::models {

/// The chance of a chi-squared value at least this large. 1 with no degrees of freedom.
double chi_squared_tail(double value, double freedom);

/// The multiple of a standard error within which Student's t lies, but for a chance of `miss`.
double student_width(double freedom, double miss);

/// The share of a gamma distribution with this mean and variance that is below `value`.
double gamma_below(double value, double mean, double variance);

struct Moments {
  double count = 0;
  double mean = 0;
  double variance = 0;  ///< 0 for fewer than two.
};

Moments moments_of(std::span<const double> values);

}  // namespace culprit::models
