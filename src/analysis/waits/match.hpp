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
  std::int64_t collectives = 0;
  auto operator<=>(const Use&) const = default;
};

/// Fills in each lane's links, sync_points and lock pieces. Every partition gets all the uses, sorted.
std::vector<Use> match_calls(Partition& partition);

struct SyncRecord {
  LocationId location;
  std::uint32_t index;
  Call call;
};

/// The calls on one object in order of time, and a link to fill in for each.
struct Matching {
  std::span<const SyncRecord> records;
  Column<Link> links;
};

inline Gate gate_of(const Matching& matching, std::size_t record, bool for_arrivals = false) {
  return Gate{matching.records[record].call.object.index} << 33U | (record + 1) << 1U | (for_arrivals ? 1U : 0U);
}

inline void name_peer(Matching& matching, std::size_t waiter, std::size_t releaser) {
  Link& link = matching.links[waiter];
  link.peer = matching.records[releaser].location;
  link.peer_stack = matching.records[releaser].call.stack;
  link.released = matching.records[releaser].call.begin;
}

/// An imported trace does not say which takings were contended, so there a wait lasts until the last release during it.
void match_lock(Matching& matching, bool is_imported, std::vector<WaitShare>& shares);
void match_handoffs(Matching& matching);

/// Gives each call that has several dependencies the latest of them.
void join_dependencies(Lane& lane);

}  // namespace culprit::analysis
