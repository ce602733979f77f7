#pragma once

// Scaling laws. regression.hpp fits one law with given terms, fit.hpp chooses the terms, and study_scaling does that
// for every series and predicts from the laws.

#include "models/input/measurements.hpp"

namespace culprit::models {

/// Fits every series, predicts it at the points, and finds where one overtakes another.
diagnosis::Scaling study_scaling(const Measurements& measurements, const std::vector<Point>& points, bool takes_median,
                                 bool draws_curves = false);

/// The largest measured value of each parameter.
Point largest_point(const Measurements& measurements);

}  // namespace culprit::models
