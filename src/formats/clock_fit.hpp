#pragma once

// Brings the clocks of several hosts together, from the fact that nothing arrives before it was sent.

#include <vector>

#include "base/units.hpp"

namespace culprit::formats {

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
/// Where the evidence is loose and the clock as it stands agrees with it, the clock stands.
std::vector<ClockCorrection> fit_clocks(std::size_t hosts, const std::vector<Precedence>& evidence);

}  // namespace culprit::formats
