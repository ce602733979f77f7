// Who held a lock while others waited for it.

#include "analysis/waits/match.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

struct Hold {
  Ns begin;
  Ns end;
  std::size_t release;
  bool exclusive = false;
};

/// In order of their ends.
std::vector<Hold> find_holds(Matching& matching) {
  std::vector<Hold> holds;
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
      holds.push_back({last_release, call.begin, i});
    } else {
      const std::size_t acquire = own.back();
      own.pop_back();
      if (!own.empty()) continue;  // A recursive lock is still held.
      const Call& taking = matching.records[acquire].call;
      const bool exclusive = !taking.shared && taking.end >= last_release;
      matching.links[acquire].exclusive = matching.links[i].exclusive = exclusive;
      holds.push_back({taking.end, call.begin, i, exclusive});
    }
    last_release = call.begin;
  }
  return holds;
}

/// The holds from one site during one wait.
struct Site {
  std::map<LocationId, Ns> time_by_holder;
  std::map<LocationId, Ns> last_release;
};

/// A thread may retake a lock many times before a woken waiter runs, so one wait can have many holders.
void explain_wait(Matching& matching, const std::vector<Hold>& holds, std::size_t waiter, bool is_imported,
                  std::vector<WaitShare>& shares) {
  const SyncRecord& record = matching.records[waiter];
  const Call& call = record.call;
  Link& link = matching.links[waiter];
  link.unheld = call.duration();
  link.peer = call.peer;
  link.released = call.begin + call.lag;
  if (call.folded || call.open_ended) return;

  std::map<StackId, Site> sites;
  Ns held = 0;
  for (auto hold = std::ranges::upper_bound(holds, call.begin, {}, &Hold::end);
       hold != holds.end() && hold->end <= call.end; ++hold) {
    const SyncRecord& release = matching.records[hold->release];
    const Ns time = overlap(hold->begin, hold->end, call.begin, call.end);
    if (release.location == record.location || time == 0) continue;
    Site& site = sites[release.call.stack];
    site.time_by_holder[release.location] += time;
    site.last_release[release.location] = hold->end;
    held += time;
    if (hold->exclusive && link.exclusive) link.unheld -= time;
    link.peer = release.location;
    link.released = hold->end;
  }
  Ns left = is_imported ? link.released - call.begin : call.duration();
  for (auto& [stack, site] : sites) {
    const Ns time = total(site.time_by_holder);
    const Ns cost = portion(left, time, held);
    const LocationId holder = heaviest(site.time_by_holder);
    shares.push_back({record.location, record.index, holder, stack, call.begin, site.last_release[holder], cost});
    left -= cost;
    held -= time;
  }
}

}  // namespace

void match_lock(Matching& matching, bool is_imported, std::vector<WaitShare>& shares) {
  const std::vector<Hold> holds = find_holds(matching);
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    if (call.action == Action::acquire && call.contended) explain_wait(matching, holds, i, is_imported, shares);
  }
}

}  // namespace culprit::analysis
