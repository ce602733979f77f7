#pragma once

// Quasi-stationary behaviour: stretches of a run within which the states keep their shares of the time.

#include "models/behaviour/ensemble.hpp"

namespace culprit::models {

/// For each of some equal windows, the time that each kind of thing has in it.
using Windows = std::vector<std::vector<double>>;

/// Adds an amount that is spread evenly over an interval. Times are in windows.
void spread(Windows& windows, std::size_t kind, double from, double to, double amount);

/// The first window of each phase, and then the number of windows.
std::vector<std::size_t> divide_into_phases(Windows windows);

/// The beginning of each phase, and then the end of the last.
std::vector<Ns> find_phases(const Ensemble& ensemble);

}  // namespace culprit::models
