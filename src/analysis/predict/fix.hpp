#pragma once

// A change to the program is a list of edits. Fixes combine by concatenation, their order does not matter, and an edit
// touches only what it selects.

#include <set>
#include <variant>

#include "analysis/accounting/totals.hpp"

namespace culprit::analysis {

using ResourceId = Id<struct ResourceTag>;

/// The three parts of a step.
enum class Part : std::uint8_t {
  gap,
  wait,  ///< As far as no dependency reproduces it. With Activity::spin, the CPU time that the waiter polls away.
  call,  ///< What is left of the call after its wait.
};

/// What is left empty matches everything. One that names stacks, objects or a transfer matches no gap, and only one
/// that names a lock matches the wait for that lock.
struct Selector {
  std::set<Activity> activities;
  std::set<Part> parts;
  std::set<LocationId> locations;
  std::set<StackId> stacks;
  std::set<ObjectId> objects;
  Transfer transfer = Transfer::none;
  Intervals when;
};

/// A factor of 0 removes the time, and factors multiply. Steps have too few samples to say which function they were in,
/// so a function is made faster by scaling its locations by its share of them.
struct Scale {
  Selector what;
  double factor = 0;
};

/// Whichever slots are idle take an equal part of the work that the busy members have left. That re-schedules a task
/// farm as well as it evens out a loop. Work under a lock that remains is not spread.
struct Spread {
  std::vector<LocationId> among;
  int slots = 1;
  Intervals when;  ///< Empty means always.
  auto operator<=>(const Spread&) const = default;
};

/// Nobody waits for the lock, and its calls cost nothing. Given a hand-off, nobody waits for that.
struct Unlock {
  ObjectId lock;
};

/// One that is as large as the resource around it is no limit any more.
struct Capacity {
  ResourceId resource;
  double units = 0;
};

/// Time to add before the location's first call that begins no earlier than `time`.
struct Delay {
  LocationId at;
  Ns time = 0;
  Ns on_core = 0;
  Ns off_core = 0;
};

/// More workers or smaller blocks make another graph, which no edit can express. This is what a pattern's schedule has
/// found such a change to save in the whole run.
struct Reschedule {
  Ns gain = 0;
  bool frees_cores = false;  ///< It also leaves less work to do.
};

/// Why a prediction is no larger than it is.
enum class Bound : std::uint8_t {
  none,
  cores,           ///< The work that is left has to fit on the cores.
  lock_hold,       ///< A folded lock cannot be replayed, but it still serves one holder at a time.
  waiting_caused,  ///< Spreading work wins back no more than the waiting that this work caused.
  time_removed,    ///< Making calls free saves no more than the time in them.
  readers,         ///< A writer that is preferred still waits for the readers that are inside.
  inflation,       ///< Work that is spread runs as slowly as the rest does beside others.
};
inline constexpr std::array bound_names{"",        "cores",    "lock hold", "waiting caused", "time removed",
                                        "readers", "inflation"};

/// A part of what the replay makes of the edits beside this one, which a bound denies them. It stays denied when they
/// are combined with others. A bound by the waiting caused or the time removed marks a gap in the model.
struct Withhold {
  Bound bound = Bound::none;
  Ns gain = 0;
};

using Edit = std::variant<Scale, Spread, Unlock, Capacity, Delay, Reschedule, Withhold>;
using Fix = std::vector<Edit>;

/// Calls `visit(edit)` for each of one type.
template <class Type, class Visit>
void for_each_edit(const Fix& fix, Visit visit) {
  for (const Edit& edit : fix) {
    if (const Type* one = std::get_if<Type>(&edit)) visit(*one);
  }
}

inline void append(Fix& fix, const Fix& more) { fix.insert(fix.end(), more.begin(), more.end()); }

inline std::set<ObjectId> locks_freed_by(const Fix& fix) {
  std::set<ObjectId> locks;
  for_each_edit<Unlock>(fix, [&](const Unlock& edit) { locks.insert(edit.lock); });
  return locks;
}

// Edits that several fixes need.

/// The location's computing, I/O and sleep take this share of their time.
inline void scale_work(Fix& fix, LocationId id, double factor) {
  using enum Activity;
  fix.emplace_back(
      Scale{{.activities = {user, kernel, fault, spin, sync}, .parts = {Part::gap}, .locations = {id}}, factor});
  fix.emplace_back(Scale{{.activities = {user, io, sleep}, .parts = {Part::call}, .locations = {id}}, factor});
}

/// The locations' folded waits, and their wake-ups, were due to what the rest of the fix removes.
inline void remove_lag(Fix& fix, const std::vector<LocationId>& locations) {
  if (locations.empty()) return;
  fix.emplace_back(Scale{{.activities = {Activity::wait, Activity::sync},
                          .parts = {Part::wait, Part::call},
                          .locations = {locations.begin(), locations.end()}}});
}

inline Scale free_synchronising() { return {{.activities = {Activity::wait, Activity::sync}}}; }

}  // namespace culprit::analysis
