#pragma once

// The sequences as signals: for each state, whether they are in it.

#include "diagnosis/behaviour.hpp"
#include "models/behaviour/ensemble.hpp"

namespace culprit::models {

/// The sum of those signals' periodograms.
struct Spectrum {
  double step = 0;  ///< In hertz, from one value to the next. The first is at 0.
  double resolution = 0;
  std::vector<double> power;
};

Spectrum spectrum_of(const Ensemble& ensemble);

/// In seconds, if the spectrum has a peak that noise would not make, or a state comes round regularly.
std::optional<double> period_of(const Ensemble& ensemble, const Spectrum& spectrum);

/// Equally wide on a logarithmic scale.
std::vector<diagnosis::Band> bands_of(const Spectrum& spectrum, std::size_t count);

/// The share of the power that lies in other octaves in the one than in the other.
double distance_between(const Spectrum& one, const Spectrum& other);

}  // namespace culprit::models
