#pragma once

#include <algorithm>

#include "runtime/process.hpp"
#include "runtime/x86_64.hpp"

namespace culprit::runtime {

/// Finds how far this process's monotonic clock is from the launcher's.
void align_clock();

std::int64_t reset_clock(QuickClock& clock);

/// As now(), to within some tens of nanoseconds and at a third of the cost. Not for signal handlers.
inline std::int64_t quick_now(Thread& thread) {
  QuickClock& clock = thread.clock;
  const std::uint64_t since = ticks() - clock.read_at;
  const std::int64_t time_ns = since < clock.valid_for
                                   ? clock.read_ns + static_cast<std::int64_t>(since * clock.scale >> 32U)
                                   : reset_clock(clock);
  return clock.latest_ns = std::max(clock.latest_ns, time_ns);
}

}  // namespace culprit::runtime
