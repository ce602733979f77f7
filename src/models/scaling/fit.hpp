#pragma once

// Choosing a law's terms by how well it predicts the points that are left out.

#include "models/scaling/regression.hpp"

namespace culprit::models {

struct Choice {
  std::vector<Sample> samples;  ///< Those that it rests on: after a change of regime, only the later ones.
  std::vector<Fit> fits;        ///< The best, and then those that the data cannot tell from it.
  double noise = 0;             ///< Of a point's value, as a share of it, from the repeats.
  std::optional<double> regime_from;
};

/// `takes_median` suits repeats on a noisy machine. Otherwise their mean is used.
Choice choose_law(const Series& series, bool takes_median);

}  // namespace culprit::models
