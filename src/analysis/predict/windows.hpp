#pragma once

#include "analysis/partition.hpp"

namespace culprit::analysis {

/// A stretch of the run that is replayed by itself.
struct Window {
  Ns from = 0;
  Ns to = 0;
  double weight = 1;  ///< How many like it the run is taken to have.
};

/// The whole run, unless it is too long. Then windows are drawn evenly in time, and a stretch in which
/// little happens for long is always among them. They begin and end where all locations meet, if those do so often.
/// Every partition gets the same.
std::vector<Window> choose_windows(Partition& partition);

inline bool is_whole(const Trace& trace, const std::vector<Window>& windows) {
  return windows.front().from <= 0 && windows.front().to >= trace.duration;
}

}  // namespace culprit::analysis
