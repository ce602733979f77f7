#pragma once

// What a location did in an interval. Timestamps give the amounts; samples only divide them among functions.

#include <map>

#include "analysis/partition.hpp"

namespace culprit::analysis {

enum class Activity : std::uint8_t {
  work,
  spin,
  sync,
  transfer,  ///< In MPI, and not waiting.
  faults,
  io,
  sleep,
  unseen,  ///< Blocked where no wrapper saw it.
  no_core,
  // Only in a tally:
  work_samples,
  spin_samples,
  sync_samples,
  fault_samples,
  cpu,  ///< To be divided by the first three of those.
};

struct Item {
  Activity activity;
  StackId stack;
  auto operator<=>(const Item&) const = default;
};

/// Tallies add up, so short intervals with no sample of their own still count.
using Tally = std::map<Item, Ns>;
/// Time by activity and stack.
using Profile = std::map<Item, Ns>;

struct Amounts {
  Ns active = 0;  ///< All but waiting.
  Ns waiting = 0;
  Ns busy = 0;  ///< The part of `active` that was computing, I/O or sleep.
};

/// Adds `times` copies of the interval to the tally, if one is given, and returns the amounts of one.
Amounts add_interval(const Lane& lane, Ns from, Ns to, Tally* tally, Ns times = 1);

Profile resolve(const Tally& tally);

Ns time_in(const Profile& profile, std::initializer_list<Activity> activities);

/// The time that the program's own code asked for: computing, faults, I/O and sleep.
Ns busy_time(const Profile& profile);

inline bool is_busy(Activity activity) {
  return activity == Activity::work || activity == Activity::faults || activity == Activity::io ||
         activity == Activity::sleep;
}

}  // namespace culprit::analysis
