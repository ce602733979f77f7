// What if nobody waited for a lock?

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A lock guards a queue if its waiters notify once in this many takings.
constexpr std::int64_t takings_per_queue_notify = 4;

/// Locks that are taken at one place, such as those of a table's buckets, have one fix.
std::vector<Group> group_by_lock(const RunSummary& run) {
  std::map<ObjectId, Group> by_lock;
  for (const auto& [key, group] : run.delay_costs.groups) {
    if (key.lock) by_lock[key.lock].merge(group);
  }
  std::map<StackId, Group> by_site;
  for (const auto& [lock, group] : by_lock) by_site[heaviest(group.symptoms)].merge(group);
  std::vector<Group> groups;
  groups.reserve(by_site.size());
  for (auto& [site, group] : by_site) groups.push_back(std::move(group));
  return groups;
}

/// Members that end together although a lock let them do unequal amounts must be taking their work from a pool. Once
/// the lock is out of the way they will do so again.
void share_pooled_work(const RunSummary& run, const Group& group, Fix& fix) {
  std::set<TeamId> teams;
  for (const auto* locations : {&group.waiters, &group.latecomers}) {
    for (const auto& [id, time] : *locations) teams.insert(run.teams.id_of[id]);
  }
  for (const TeamId id : teams) {
    const Team& team = run.teams.all[id];
    Ns among_members = 0;
    for (const auto& [key, other] : run.delay_costs.groups) {
      if (!key.lock && key.late_team == id && key.waiting_team == id) among_members += total(other.waiters);
    }
    if (team.slots > 1 && ratio(among_members / team.slots, team.load()) < run.settings.no_share) {
      fix.emplace_back(Spread{team.members, team.slots});
    }
  }
}

LockTotals sum_of_locks(const RunSummary& run, const std::set<ObjectId>& locks) {
  LockTotals sums;
  for (const ObjectId lock : locks) {
    const LockTotals& totals = run.totals.locks.at(lock);
    sums.held += totals.held;
    sums.overhead += totals.overhead;
    sums.sampled += totals.is_folded ? totals.sampled : 0;
    sums.takings += totals.takings;
    sums.spins |= totals.spins;
    sums.has_readers |= totals.has_readers;
  }
  return sums;
}

}  // namespace

void add_lock_measures(const RunSummary& run, const std::set<ObjectId>& locks, Candidate& candidate) {
  const LockTotals sums = sum_of_locks(run, locks);
  std::int64_t notifies = 0;
  for (const LocationId id : candidate.waiters) notifies += run.teams.summaries[id].notifies;
  const bool guards_queue =
      run.trace.objects[candidate.object].guards_queue || notifies * takings_per_queue_notify > sums.takings;
  candidate.measures.merge(
      Measures{{"locks", static_cast<double>(locks.size())},
               {"takings", static_cast<double>(run.for_run(sums.takings))},
               {"mean-hold", to_seconds(sums.held) / static_cast<double>(std::max<Ns>(sums.takings, 1))},
               {"held-share", ratio(sums.held, run.trace.duration)},
               {"call-cost", to_seconds(run.for_run(sums.overhead + sums.sampled))},
               {"spins", sums.spins ? 1 : 0},
               {"has-readers", sums.has_readers ? 1 : 0},
               {"guards-queue", guards_queue ? 1 : 0}});
}

void propose_locks(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::vector<Group> groups = group_by_lock(run);
  // A holder that waits passes the cost on, but letting go of the lock first would still be a fix.
  for (Group& group : groups) group.cost = std::max(group.cost, total(group.waiters));
  keep_costliest(run, groups);
  for (const Group& group : groups) {
    Candidate candidate = candidate_from(run, "lock", group);
    candidate.object = heaviest(group.objects);
    candidate.cause = candidate.symptom;
    set_causes(run, explain(run.trace, group), candidate);
    std::set<ObjectId> locks;
    for (const auto& [lock, time] : group.objects) locks.insert(lock);
    const LockTotals sums = sum_of_locks(run, locks);
    // The waits that were timed are then too small a part of the loss to say when it was.
    if (sums.overhead + sums.sampled > group.cost) candidate.phase.clear();
    free_locks(run, locks, candidate.fix);
    share_pooled_work(run, group, candidate.fix);
    serve_sooner(run, heaviest(group.waiters), total(group.waiters), candidate.fix);
    candidate.prediction = predict(*run.model, candidate.fix);
    add_lock_measures(run, locks, candidate);
    candidates.push_back(std::move(candidate));
  }
}

}  // namespace culprit::analysis
