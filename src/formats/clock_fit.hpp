#pragma once

// Brings the clocks of several hosts together, from the fact that nothing arrives before it was sent.

#include <vector>

#include "base/units.hpp"

namespace culprit::formats {

/// Twice what NTP will slew a clock by.
inline constexpr double most_drift = 0.001;

/// Something that happened on one host before something else happened on another, each by its own clock.
struct Precedence {
  std::size_t earlier_host;
  Ns earlier;
  std::size_t later_host;
  Ns later;
};

/// What to add to one host's times.
struct ClockCorrection {
  Ns pivot = 0;
  Ns offset = 0;  ///< At the pivot.
  double drift = 0;

  [[nodiscard]] Ns operator()(Ns time) const { return time + offset + scaled(time - pivot, drift); }
};

/// For each host, the line that leaves the most room between causes and effects, with host 0 as the reference.
/// `guesses` are rough offsets, one for each host. Where the evidence is loose, a clock stands unless it is far from
/// its guess, and is then set to that.
std::vector<ClockCorrection> fit_clocks(const std::vector<Ns>& guesses, const std::vector<Precedence>& evidence);

}  // namespace culprit::formats
