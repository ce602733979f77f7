#pragma once

// Matching the calls on one object.

#include <optional>

#include "analysis/partition.hpp"

namespace culprit::analysis {

struct SyncRecord {
  LocationId location;
  std::uint32_t index = 0;
  Call call;
};

/// The calls on one object in order of time, and what has been found out about them.
struct Matching {
  std::span<const SyncRecord> records;
  std::vector<Dependency> dependencies;  ///< One for each record. It has no object if there is none.
  std::vector<std::pair<LocationId, Hold>> holds;
  std::vector<WaitShare> lock_shares;

  /// Gives a record a dependency with no peer yet.
  Dependency& add(std::size_t record, Dependency::Role role, std::size_t number) {
    return dependencies[record] = Dependency{.call = records[record].index,
                                             .object = records[record].call.object,
                                             .number = static_cast<std::uint32_t>(number),
                                             .role = role};
  }
};

/// Finds who held the lock while others waited for it.
void match_lock(const Trace& trace, Matching& matching);

/// For a barrier, a condition, a semaphore, or the start or end of a location.
void match_signals(const Trace& trace, Matching& matching);

}  // namespace culprit::analysis
