// Who held a lock while others waited for it.

#include "analysis/graph/match.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A hold, in time and by its records.
struct Tenure {
  Ns begin = 0;
  Ns end = 0;
  std::optional<std::size_t> acquire;
  std::size_t release = 0;
  bool is_exclusive = false;
};

/// In order of their ends.
std::vector<Tenure> pair_holds(const Matching& matching) {
  std::vector<Tenure> tenures;
  std::map<LocationId, std::vector<std::size_t>> taken;
  Ns last_release = 0;
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    std::vector<std::size_t>& own = taken[matching.records[i].location];
    if (call.folded) own.clear();
    if (call.folded || call.failed || call.open_ended) continue;
    if (call.action == Action::acquire) {
      // A release went unrecorded if someone else has held the lock since.
      if (!own.empty() && !call.shared && matching.records[own.back()].call.end < last_release) own.clear();
      own.push_back(i);
      continue;
    }
    if (own.empty()) {
      tenures.push_back({.begin = last_release, .end = call.begin, .release = i});
    } else {
      const std::size_t acquire = own.back();
      own.pop_back();
      if (!own.empty()) continue;  // A recursive lock is still held.
      const Call& taking = matching.records[acquire].call;
      tenures.push_back({taking.end, call.begin, acquire, i, !taking.shared && taking.end >= last_release});
    }
    last_release = call.begin;
  }
  return tenures;
}

/// The holds from one site during one wait.
struct HoldingSite {
  std::map<LocationId, Ns> time_by_holder;
  std::map<LocationId, Ns> last_release;
};

/// A thread may retake a lock many times before a woken waiter runs, so one wait can have many holders. Returns the
/// time that it spent behind exclusive ones.
Ns explain_wait(const Trace& trace, Matching& matching, const std::vector<Tenure>& tenures, std::size_t waiter) {
  const SyncRecord& record = matching.records[waiter];
  const Call& call = record.call;
  Dependency& dependency = matching.add(waiter, Dependency::Role::follows, Dependency::unknown_call);
  dependency.peer = call.peer;
  dependency.released = call.begin + call.lag;
  if (call.folded || call.open_ended) return 0;

  std::map<StackId, HoldingSite> sites;
  Ns held = 0;
  Ns queued = 0;
  for (auto tenure = std::ranges::upper_bound(tenures, call.begin, {}, &Tenure::end);
       tenure != tenures.end() && tenure->end <= call.end; ++tenure) {
    const SyncRecord& release = matching.records[tenure->release];
    const Ns time = overlap(tenure->begin, tenure->end, call.begin, call.end);
    if (release.location == record.location || time == 0) continue;
    HoldingSite& site = sites[release.call.stack];
    site.time_by_holder[release.location] += time;
    site.last_release[release.location] = tenure->end;
    held += time;
    queued += tenure->is_exclusive ? time : 0;
    dependency.peer = release.location;
    dependency.released = tenure->end;
  }
  // Where takings do not say that they were contended, a wait lasts until the last release during it.
  Ns left = trace.knows_contention ? call.duration() : dependency.released - call.begin;
  for (auto& [stack, site] : sites) {
    const Ns time = total(site.time_by_holder);
    const Ns cost = portion(left, time, held);
    const LocationId holder = heaviest(site.time_by_holder);
    matching.lock_shares.push_back({.waiter = record.location,
                                    .wait = record.index,
                                    .latecomer = holder,
                                    .stack = stack,
                                    .from = call.begin,
                                    .to = site.last_release[holder],
                                    .cost = cost});
    left -= cost;
    held -= time;
  }
  return queued;
}

}  // namespace

void match_lock(const Trace& trace, Matching& matching) {
  const std::vector<Tenure> tenures = pair_holds(matching);
  std::vector<Ns> queued(matching.records.size());
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    if (call.action == Action::acquire && call.contended) queued[i] = explain_wait(trace, matching, tenures, i);
  }
  for (const Tenure& tenure : tenures) {
    const SyncRecord& release = matching.records[tenure.release];
    Hold hold{.lock = release.call.object, .release_call = release.index, .is_shared = !tenure.is_exclusive};
    if (tenure.acquire) {
      hold.acquire_call = matching.records[*tenure.acquire].index;
      hold.queued = queued[*tenure.acquire];
    }
    matching.holds.emplace_back(release.location, hold);
  }
}

}  // namespace culprit::analysis
