#pragma once

// Carnival's filter: only synchronisation takes part. Each call goes to the partition that owns its object, is matched
// there with the calls that it depended on, and the answer goes back.

#include <span>

#include "analysis/partition.hpp"

namespace culprit::analysis {

/// How one location used an object that others use too.
struct Use {
  ObjectId object;
  LocationId location;
  std::int64_t notifies = 0;
  std::int64_t acquires = 0;
  bool meets = false;  ///< At a barrier, or at one made of a condition.
  auto operator<=>(const Use&) const = default;
};

/// Fills in each lane's links, contacts and lock pieces. Every partition gets all the uses, sorted.
std::vector<Use> match_calls(Partition& partition);

struct SyncRecord {
  LocationId location;
  std::uint32_t index;
  Call call;
};

/// The calls on one object in order of time, and a link to fill in for each.
struct Matching {
  std::span<const SyncRecord> records;
  std::vector<Link> links;
};

void match_lock(Matching& matching, Mail<Piece>& pieces);

}  // namespace culprit::analysis
