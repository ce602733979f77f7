#pragma once

// The account, added up over all locations for each of a number of equal bins of time.

#include "analysis/teams/teams.hpp"

namespace culprit::analysis {

/// What one location did with its time.
struct LocationUse {
  static constexpr std::size_t periods = 16;

  LocationId location;
  Ns useful = 0;  ///< POP's useful time, within the trace's focus.
  Ns outside_mpi = 0;
  std::array<Ns, periods> busy{};  ///< In each of these equal parts of the run.
};

/// Time by activity in one bin, summed over locations.
struct Bin {
  Ns length = 0;
  bool is_in_focus = true;
  std::array<Ns, activity_count> on_core{};   ///< Of all locations.
  std::array<Ns, activity_count> off_core{};  ///< Of those that work, with their waits whether on a core or not.
  Ns working_sleep = 0;                       ///< Sleep that is a team's ordinary work. It is in neither of those.
  Ns coordinating = 0;                        ///< Nor is a wait for a team by a location that has no share in its work.
  Ns outside = 0;                             ///< Nor is a wait for the user, or for a client that is not in the trace.
  Ns polling = 0;                             ///< The part of the waiting on a core in which the waiter spun.

  Bin& operator+=(const Bin& other);
};

struct CoreUse {
  Table<LocationId, LocationUse> locations;
  std::vector<Bin> bins;
};

/// The result is on the first partition.
CoreUse gather_core_use(Partition& partition, const Teams& teams);

}  // namespace culprit::analysis
