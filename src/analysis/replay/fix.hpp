#pragma once

#include <map>
#include <set>

#include "analysis/replay/steps.hpp"

namespace culprit::analysis {

/// Work that is shared out: whichever slots are idle take an equal part of what the busy members have left. This
/// re-schedules a task farm as well as it evens out a loop.
struct Sharing {
  std::vector<LocationId> members;
  int slots = 1;
  std::vector<std::pair<Ns, Ns>> intervals;  ///< Sorted and disjoint. Empty means always.
  std::set<FunctionId> working_sleeps;       ///< Sleep in these is work, and is shared too.
};

/// A change to the program, in the replay's terms.
struct Fix {
  std::vector<Sharing> sharings;
  std::set<ObjectId> free_locks;
  std::set<StackId> free_calls;
  std::set<Transfer> free_transfers;
  std::map<LocationId, double> time_factors;
  std::set<LocationId> without_lag;  ///< Their folded waits, and their wake-ups, were due to what the fix removes.
  /// By location and step: time to add before its call, on a core and off it.
  std::map<std::pair<LocationId, std::size_t>, std::pair<Ns, Ns>> delays;
  bool no_sync = false;
  bool no_spin = false;
  bool no_faults = false;
  bool unbound = false;
  double cores = 0;  ///< If not 0, in place of the run's.

  void merge(const Fix& other);
};

}  // namespace culprit::analysis
