#pragma once

// This folder is the statistics, and runs no program. behaviour/ models sequences of states, scaling/ fits laws to
// measurements, and input/ reads both from files and traces. This file asks whether one thing is faster than another,
// on a machine whose speed wanders.

#include <optional>
#include <string>
#include <vector>

#include "trace/trace.hpp"

namespace culprit::models {

/// The time saved, with an interval.
struct Difference {
  double gain = 0;
  double low = 0;
  double high = 0;
};

/// From the times of neighbouring runs, at least three pairs. The interval misses with a chance of `miss`.
Difference paired_difference(const std::vector<double>& before, const std::vector<double>& after, double miss);

/// The same from their ratios, as a share of the time before. It is surer where that time varies by whole factors.
Difference paired_share(const std::vector<double>& before, const std::vector<double>& after, double miss);

/// From the time of an iteration in several stretches of each of two runs.
Difference unpaired_difference(const std::vector<double>& before, const std::vector<double>& after, double miss);

/// What two runs both do once for each iteration, and how long that took in each of some equal parts of each run.
struct Iterations {
  std::string name;
  std::array<std::int64_t, 2> counts{};
  std::array<std::vector<double>, 2> times;
};

/// A progress mark, or else the call that one location makes most often in both.
std::optional<Iterations> common_iterations(const trace::Trace& before, const trace::Trace& after);

}  // namespace culprit::models
