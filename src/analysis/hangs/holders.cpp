#include "analysis/hangs/holders.hpp"

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A moment at which a location is known to have held a lock.
struct Holding {
  Ns time = 0;
  Holder holder;
  bool is_shared = false;
};

/// The last things that happened to one lock.
struct LockHistory {
  std::map<LocationId, Holding> takings;  ///< Each location's last recorded one.
  std::map<LocationId, Ns> releases;
  std::vector<Holding> seen_by_waiters;
  Ns last_release = -1;

  void add(LocationId id, const Call& call) {
    if (call.action == Action::release) {
      const Ns time = call.folded ? call.to : call.begin;
      releases[id] = std::max(releases[id], time);
      // Calls come in their order, so this also holds where a taking and its release fall on one moment.
      if (takings.contains(id) && takings[id].time <= std::max(time, call.end)) takings.erase(id);
      last_release = std::max(last_release, call.folded ? call.from : call.begin);
    } else if (call.action == Action::acquire && call.open_ended) {
      if (call.peer) seen_by_waiters.push_back({.time = call.begin, .holder = {.location = call.peer}});
    } else if (call.action == Action::acquire && !call.failed && !call.folded) {
      takings[id] = {.time = call.end,
                     .holder = {.location = id, .taken_at = call.stack, .is_recorded = true},
                     .is_shared = call.shared};
    }
  }

  [[nodiscard]] std::vector<Holder> holders() const {
    std::vector<Holder> readers;
    std::optional<Holding> latest;
    const auto consider = [&](const Holding& one) {
      // Another thread may release a lock that is used as a semaphore.
      if (one.time >= last_release && (!latest || one.time > latest->time)) latest = one;
    };
    for (const auto& [id, taking] : takings) {
      if (taking.is_shared) {
        readers.push_back(taking.holder);
      } else {
        consider(taking);
      }
    }
    for (Holding seen : seen_by_waiters) {
      const LocationId id = seen.holder.location;
      if (value_at(releases, id) > seen.time) continue;
      if (takings.contains(id)) seen.holder = takings.at(id).holder;
      consider(seen);
    }
    return latest ? std::vector{latest->holder} : readers;
  }
};

}  // namespace

std::map<ObjectId, std::vector<Holder>> find_holders(const Trace& trace, const std::set<ObjectId>& locks) {
  std::map<ObjectId, LockHistory> histories;
  for (const LocationId id : trace.locations.ids()) {
    for (const Call& call : trace.timelines[id].calls.all()) {
      if (locks.contains(call.object)) histories[call.object].add(id, call);
    }
  }
  std::map<ObjectId, std::vector<Holder>> holders;
  for (const auto& [lock, history] : histories) {
    holders[lock] = history.holders();
    // A release may have been in a window that was dropped.
    for (Holder& holder : holders[lock]) holder.is_recorded &= !trace.has_gaps;
  }
  return holders;
}

}  // namespace culprit::analysis
