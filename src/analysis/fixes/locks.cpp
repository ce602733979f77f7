// What if nobody waited for a lock? What if readers did not all write to theirs?

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A lock guards a queue if its waiters notify once in this many takings.
constexpr std::int64_t takings_per_queue_notify = 4;

/// A writer that is not starved waits for the readers that are inside, which takes one of their turns.
constexpr Ns least_starving_turns = 3;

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
    const auto is_notable = [&](Ns time) { return ratio(time / team.slots, team.load()) >= run.settings.no_share; };
    if (team.slots > 1 && !is_notable(among_members) && is_notable(total(group.waiters))) {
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
    sums.is_folded |= totals.is_folded;
    sums.spins |= totals.spins;
    sums.has_readers |= totals.has_readers;
  }
  return sums;
}

/// Readers that keep overlapping shut a writer out for many of their turns. The fix is then to prefer the writer.
void recognise_starving(const RunSummary& run, const std::set<ObjectId>& locks, Candidate& candidate) {
  Ns reading_span = 0;
  Ns writers_waited = 0;
  Ns all_waited = 0;
  std::int64_t reads = 0;
  std::int64_t writes = 0;
  std::int64_t write_waits = 0;
  for (const CallTotal& one : run.totals.calls) {
    const Call& call = one.call;
    if (call.action != Action::acquire || !locks.contains(call.object)) continue;
    (call.shared ? reads : writes) += one.count;
    reading_span += call.shared && !call.contended ? call.end - call.begin : 0;
    all_waited += one.waited;
    writers_waited += call.shared ? 0 : one.waited;
    write_waits += !call.shared && call.contended ? one.count : 0;
  }
  if (reads == 0 || write_waits == 0 || !is_most_of(writers_waited, all_waited)) return;
  const Ns turn = reading_span / reads;
  if (writers_waited / write_waits < least_starving_turns * turn) return;
  candidate.measures["turns-waited"] = ratio(writers_waited / write_waits, turn);
  candidate.prediction = predict_within(*run.model, candidate.fix, Bound::readers,
                                        std::max<Ns>(candidate.prediction.gain - run.for_run(writes * turn), 0));
}

/// An ordered section that is seldom held makes threads wait only by the order of the loop's iterations.
void blame_ordered_loop(const RunSummary& run, Candidate& candidate) {
  std::map<StackId, Ns> loops;
  for (const CallTotal& one : run.totals.calls) {
    const Call& call = one.call;
    if (call.paradigm == Paradigm::openmp && call.action == Action::notify &&
        run.site_function(call.stack) == run.site_function(candidate.symptom) && call.object &&
        run.trace.objects[call.object].type == ObjectType::parallel_region)
      loops[call.stack] += one.count;
  }
  candidate.cause = loops.size() == 1 ? loops.begin()->first : candidate.symptom;
  candidate.breakdown.clear();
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
    // Where every taking was timed, the fix can win back no more than those took.
    const bool is_all_timed =
        !sums.is_folded && run.trace.objects[candidate.object].evidence == trace::Evidence::observed;
    candidate.prediction = predict_within(*run.model, candidate.fix, Bound::waiting_caused,
                                          run.for_run(is_all_timed ? group.cost + sums.overhead : run.trace.duration));
    add_lock_measures(run, locks, candidate);
    if (sums.has_readers) recognise_starving(run, locks, candidate);
    if (run.trace.objects[candidate.object].type == ObjectType::ordered_section && !is_most_of(sums.held, group.cost))
      blame_ordered_loop(run, candidate);
    candidates.push_back(std::move(candidate));
  }
}

void propose_read_locks(const RunSummary& run, std::vector<Candidate>& candidates) {
  Group group;
  for (const LocationId id : run.trace.locations.ids()) {
    std::set<FunctionId> takers;
    for (const auto& [item, time] : run.profiles[id]) {
      if (item.activity != Activity::sync || !has_beneath(run.trace.code, item.stack, symbols::Role::takes_read_lock))
        continue;
      takers.insert(run.site_function(item.stack));
      group.symptoms[item.stack] += time;
    }
    for (const auto& [item, time] : run.profiles[id]) {
      if (item.activity != Activity::sync || !takers.contains(run.site_function(item.stack))) continue;
      group.cost += time;
      group.latecomers[id] += time;
    }
  }
  if (run.is_negligible(group.cost) || notable(group.latecomers).size() < 2) return;
  group.waiters = group.latecomers;
  Candidate candidate = candidate_from(run, "read-lock", group);
  candidate.cause = candidate.symptom;
  for (const auto& [id, time] : group.latecomers) {
    candidate.fix.emplace_back(Scale{{.activities = {Activity::sync}, .locations = {id}},
                                     1 - ratio(time, time_in(run.profiles[id], {Activity::sync}))});
  }
  candidate.prediction = predict(*run.model, candidate.fix);
  candidates.push_back(std::move(candidate));
}

}  // namespace culprit::analysis
