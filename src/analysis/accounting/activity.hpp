#pragma once

// The account of each location's time. Every nanosecond of a location's life belongs to one activity, and profiles,
// blame, the replay's steps, the picture and the verdict all read that same account through segments.hpp. Timestamps
// and the kernel's CPU times give the amounts. Samples only divide an amount among functions, and only that of their
// own activity.

#include <array>
#include <cstdint>

#include "base/units.hpp"

namespace culprit::analysis {

enum class Activity : std::uint8_t {
  user,
  kernel,  ///< In system calls that no wrapper saw.
  fault,
  spin,
  sync,       ///< Making a synchronising call, and waking up from it.
  transfer,   ///< In MPI, and not waiting.
  measuring,  ///< Culprit's own.
  io,
  sleep,
  blocked,   ///< Where no wrapper saw it.
  runnable,  ///< With no core.
  wait,      ///< For another location.
  idle,      ///< A wait that loses nothing, or whose other end is not in the trace.
};
inline constexpr std::size_t activity_count = static_cast<std::size_t>(Activity::idle) + 1;

/// Whether the program's own code asked for that time.
constexpr bool is_busy(Activity activity) {
  return activity <= Activity::fault || activity == Activity::io || activity == Activity::sleep;
}
constexpr bool is_waiting(Activity activity) { return activity >= Activity::wait; }

/// A stretch between two calls. What its parts leave of its length was spent runnable.
struct GapTime {
  Ns begin = 0;
  Ns end = 0;
  Ns user = 0;
  Ns kernel = 0;
  Ns fault = 0;
  Ns spin = 0;
  Ns sync = 0;  ///< In calls that were too cheap to time.
  Ns measuring = 0;
  Ns blocked = 0;

  [[nodiscard]] Ns cpu() const { return user + kernel + fault + spin + sync + measuring; }
};

/// A call's time. Its wait comes first, and what the rest leaves of its length was spent runnable.
struct CallTime {
  Ns wait_cpu = 0;  ///< The part of the wait that was on a core.
  Ns on_core = 0;
  Ns off_core = 0;
  Ns measuring = 0;
  Activity activity = Activity::sync;  ///< Of the time after the wait.
};

}  // namespace culprit::analysis
