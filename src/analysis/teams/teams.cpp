#include "analysis/teams/teams.hpp"

#include <ranges>

#include "analysis/teams/ranks.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A consumer is kept supplied if it works this many times longer than it waits,
constexpr Ns supplied_work_over_wait = 100;
/// and gets this many items for each time that it has to be woken.
constexpr std::int64_t supplied_items_per_wakeup = 4;
/// A main thread is one of its workers if it spends one part in this many of their load in their start routine,
constexpr Ns load_over_mains_share = 10;
/// or one part in this many of a worker's time in that worker's main function.
constexpr Ns worker_over_mains_share = 3;

using TeamPair = std::pair<TeamId, TeamId>;

template <class Key>
void join_by(std::map<Key, LocationId>& first, const Key& key, LocationId id, DisjointSets& sets) {
  sets.join(first.try_emplace(key, id).first->second.index, id.index);
}

/// One start routine may serve every stage of a pipeline, and every program has a main. Such a body shows in two
/// locations that each do one thing of their own, and hand items to one another.
std::set<FunctionId> find_generic_bodies(const Settings& settings, const LocationSummaries& summaries) {
  const auto is_stage = [](const LocationSummary& summary) { return is_most_of(summary.in_dominant, summary.busy); };
  std::set<FunctionId> generic;
  for (const Waiting& row : summaries.waiting) {
    const LocationSummary& one = summaries.all[row.waiter];
    const LocationSummary& other = summaries.all[row.peer];
    if (one.body == other.body && one.dominant != other.dominant && one.most_notified != other.most_notified &&
        static_cast<double>(other.notifies) >= settings.queue_handoffs && (is_stage(one) || is_stage(other))) {
      generic.insert(one.body);
    }
  }
  return generic;
}

/// One implementation of a pool may serve several, such as one for I/O and one for the work. Its threads are in
/// different pools if they differ in all of these: the functions that made them, what they wait on, and what they do.
void join_pools(const Trace& trace, const std::vector<const LocationSummary*>& alike, DisjointSets& sets) {
  std::map<std::set<FunctionId>, LocationId> by_makers;
  std::map<ObjectId, LocationId> by_queue;
  std::map<FunctionId, LocationId> by_work;
  const bool are_pooled =
      std::ranges::all_of(alike, [](const LocationSummary* one) { return bool(one->most_awaited); });
  for (const LocationSummary* one : alike) {
    const std::vector<FunctionId> makers =
        are_pooled ? trace.code.user_path(trace.locations[one->id].created_at) : std::vector<FunctionId>();
    join_by(by_makers, {makers.begin(), makers.end()}, one->id, sets);
    join_by(by_queue, one->most_awaited, one->id, sets);
    if (one->dominant) join_by(by_work, one->dominant, one->id, sets);
  }
}

void join_alike(const Trace& trace, const Settings& settings, const LocationSummaries& summaries, DisjointSets& sets) {
  const std::set<FunctionId> generic = find_generic_bodies(settings, summaries);
  std::map<std::pair<FunctionId, FunctionId>, std::vector<const LocationSummary*>> by_body;
  std::map<StackId, LocationId> by_creation;
  std::map<std::tuple<LocationId, FunctionId, FunctionId>, LocationId> by_managed_work;
  for (const LocationSummary& summary : summaries.all) {
    const trace::Location& location = trace.locations[summary.id];
    if (!summary.body || !location.creator || trace.is_rank(summary.id)) continue;
    if (location.created_at) by_creation.try_emplace(location.created_at, summary.id);
    // A language's runtime takes locks of its own beneath any function, so the body that calls show is partly chance.
    if (summary.dominant && trace.code.function(summary.dominant).is_managed &&
        !trace.code.function(summary.dominant).is_runtime)
      join_by(by_managed_work, {location.creator, summary.dominant, location.is_main ? summary.root : FunctionId()},
              summary.id, sets);
    by_body[{summary.body, generic.contains(summary.body) ? summary.dominant : FunctionId()}].push_back(&summary);
  }
  for (const auto& [body, alike] : by_body) join_pools(trace, alike, sets);
  // A thread too short for a sample is known only by where it was created.
  for (const LocationSummary& summary : summaries.all) {
    const StackId created_at = trace.locations[summary.id].created_at;
    if (!summary.body && created_at && !trace.locations[summary.id].is_helper)
      join_by(by_creation, created_at, summary.id, sets);
  }
}

/// Processes that run one body, have much of their work in common and both send, are one team whichever made the other.
void join_peers(const Settings& settings, const LocationSummaries& summaries, DisjointSets& sets) {
  std::map<std::pair<LocationId, FunctionId>, Ns> times;
  for (const FunctionTime& time : summaries.of_mains) times[{time.location, time.function}] = time.exclusive;
  const auto shares_work_of = [&](const LocationSummary& one, const LocationSummary& other) {
    return value_at(times, {one.id, other.dominant}) * worker_over_mains_share > other.in_dominant;
  };
  for (const Waiting& row : summaries.waiting) {
    const LocationSummary& one = summaries.all[row.waiter];
    const LocationSummary& other = summaries.all[row.peer];
    const bool both_send = static_cast<double>(std::min(one.sends, other.sends)) >= settings.least_stream();
    if (both_send && one.body && one.body == other.body && (shares_work_of(one, other) || shares_work_of(other, one)))
      sets.join(row.waiter.index, row.peer.index);
  }
}

Teams collect(const Trace& trace, const Settings& settings, const LocationSummaries& summaries, DisjointSets& sets) {
  Teams teams{{}, Table<LocationId, TeamId>(trace.locations.size()), summaries.all};
  const auto is_no_worker = [&](LocationId id) {
    return trace.process_of(id).is_set_apart || trace.locations[id].is_helper;
  };
  Ns busy = 0;
  for (const LocationSummary& summary : summaries.all) {
    const LocationId first(sets.find(summary.id.index));
    teams.id_of[summary.id] = first == summary.id ? teams.all.add({}) : teams.id_of[first];
    Team& team = teams.all[teams.id_of[summary.id]];
    team.members.push_back(summary.id);
    team.busy += summary.busy;
    team.sleep += summary.sleep;
    team.is_client |= trace.process_of(summary.id).is_client;
    busy += is_no_worker(summary.id) ? 0 : summary.busy;
  }
  for (Team& team : teams.all) {
    for (const LocationId member : team.members) {
      team.wakeups = std::max(team.wakeups, summaries.all[member].wakeups);
      team.notifies += summaries.all[member].notifies;
    }
    team.slots = static_cast<int>(assign_slots(trace, team.members).size());
    const bool is_set_apart = is_no_worker(team.members.front());
    team.is_working = !is_set_apart && ratio(team.busy, busy) >= settings.working_share;
    team.is_parked = !team.is_working && !is_set_apart && static_cast<double>(team.wakeups) < settings.queue_handoffs;
  }
  return teams;
}

/// The pairs of teams, in both orders, between which a queue passes items.
std::set<TeamPair> find_queues(const Trace& trace, const Settings& settings, const Teams& teams,
                               const std::vector<Use>& uses) {
  std::map<TeamPair, std::int64_t> handoffs;
  const auto is_client = [&](TeamId id) { return teams.all[id].is_client; };
  const auto is_helper = [&](TeamId id) { return trace.locations[teams.all[id].members.front()].is_helper; };
  const bool has_helpers = std::ranges::any_of(trace.locations, &trace::Location::is_helper);
  for (auto next = uses.begin(); next != uses.end();) {
    const ObjectId object = next->object;
    std::map<TeamId, Use> by_team;
    for (; next != uses.end() && next->object == object; ++next) {
      by_team[teams.id_of[next->location]].notifies += next->notifies;
      by_team[teams.id_of[next->location]].takes += next->takes;
    }
    // What a helper uses too is the runtime's own, such as its compiler's queue. So are most locks of such a runtime.
    if (std::ranges::any_of(by_team | std::views::keys, is_helper) ||
        (has_helpers && trace.objects[object].kind == ObjectKind::lock))
      continue;
    for (const auto& [from, giver] : by_team) {
      for (const auto& [to, taker] : by_team) {
        // A consumer that never has to wait shows only in the queue's lock.
        const bool is_lock = trace.objects[object].kind == ObjectKind::lock;
        // Two that use one connection to a server hand each other nothing.
        const bool both_ask = trace.objects[object].type == ObjectType::socket && is_client(from) && is_client(to);
        if (from == to || both_ask) continue;
        // A semaphore's taker makes a call for each item. Python makes them anew at one address, for any thread.
        const bool is_counted = trace.objects[object].kind == ObjectKind::semaphore;
        handoffs[{from, to}] += is_lock      ? std::min({giver.takes, taker.takes, teams.all[from].notifies})
                                : is_counted ? std::min(giver.notifies, taker.takes)
                                             : giver.notifies;
      }
    }
  }
  std::set<TeamPair> queues;
  for (const auto& [pair, count] : handoffs) {
    if (static_cast<double>(count) >= settings.least_stream()) queues.insert({pair, {pair.second, pair.first}});
  }
  return queues;
}

/// Whether `one` goes on while `other` works, as opposed to waiting for it.
bool runs_beside(const Teams& teams, const std::map<TeamPair, Ns>& waiting, TeamId one, TeamId other) {
  const Team& own = teams.all[one];
  const Ns waited = value_at(waiting, {one, other}) / own.slots;
  // Beside a producer with next to nothing to do, even the wait for its first item is long.
  const bool is_kept_supplied = waited * supplied_work_over_wait < own.load() &&
                                own.wakeups * supplied_items_per_wakeup < teams.all[other].notifies;
  const Ns load = teams.all[other].load();
  return is_most_of(load - waited, load) || is_kept_supplied;
}

std::map<TeamPair, Ns> waiting_between(const Teams& teams, const LocationSummaries& summaries) {
  std::map<TeamPair, Ns> waiting;
  for (const Waiting& row : summaries.waiting) waiting[{teams.id_of[row.waiter], teams.id_of[row.peer]}] += row.time;
  return waiting;
}

/// A main thread often takes a share of its workers' job.
void enlist_mains(const Trace& trace, const Teams& teams, const LocationSummaries& summaries,
                  const std::set<TeamPair>& queues, DisjointSets& sets) {
  const std::map<TeamPair, Ns> waiting = waiting_between(teams, summaries);
  std::map<std::pair<LocationId, FunctionId>, FunctionTime> times;
  for (const FunctionTime& time : summaries.of_mains) times[{time.location, time.function}] = time;
  for (const LocationSummary& worker : summaries.all) {
    const trace::Location& location = trace.locations[worker.id];
    const LocationId main = location.creator;
    if (!main || location.is_main || !trace.locations[main].is_main || !teams.of(worker.id).is_working) continue;
    const TeamPair pair{teams.id_of[main], teams.id_of[worker.id]};
    const Ns in_body = value_at(times, {main, worker.body}).inclusive;
    const Ns in_same_work = value_at(times, {main, worker.dominant}).exclusive;
    const bool works_too = runs_beside(teams, waiting, pair.first, pair.second) || worker.body != worker.dominant;
    if ((works_too && in_body * load_over_mains_share >= teams.of(worker.id).load()) ||
        (in_same_work * worker_over_mains_share > worker.in_dominant && worker.dominant && !queues.contains(pair) &&
         runs_beside(teams, waiting, pair.first, pair.second))) {
      sets.join(main.index, worker.id.index);
    }
  }
}

}  // namespace

std::vector<std::vector<LocationId>> assign_slots(const Trace& trace, std::vector<LocationId> locations) {
  sort_by(locations, [&](LocationId id) { return trace.locations[id].created; });
  std::vector<std::vector<LocationId>> slots;
  std::set<std::pair<Ns, std::size_t>> free_from;
  for (const LocationId id : locations) {
    std::size_t slot = slots.size();
    // The one that fell free last, so that a chain of successors stays in one slot.
    if (const auto after = free_from.upper_bound({trace.locations[id].created, slot}); after != free_from.begin()) {
      slot = free_from.extract(std::prev(after)).value().second;
    } else {
      slots.emplace_back();
    }
    slots[slot].push_back(id);
    free_from.emplace(trace.locations[id].end, slot);
  }
  return slots;
}

Teams form_teams(const Trace& trace, const Settings& settings, const LocationSummaries& summaries,
                 const std::vector<Use>& uses) {
  DisjointSets sets(trace.locations.size());
  join_alike(trace, settings, summaries, sets);
  join_peers(settings, summaries, sets);
  join_ranks(trace, settings, summaries, uses, sets);
  std::map<ObjectId, LocationId> by_barrier;
  for (const Use& use : uses) {
    if (use.meets) join_by(by_barrier, use.object, use.location, sets);
  }
  Teams teams = collect(trace, settings, summaries, sets);
  enlist_mains(trace, teams, summaries, find_queues(trace, settings, teams, uses), sets);
  teams = collect(trace, settings, summaries, sets);

  // Two teams that take turns are a fork and a join, not a pipeline.
  const std::map<TeamPair, Ns> waiting = waiting_between(teams, summaries);
  DisjointSets pipelines(teams.all.size());
  for (const auto& [one, other] : find_queues(trace, settings, teams, uses)) {
    if (teams.serves(trace, one, other) || teams.serves(trace, other, one)) continue;
    if (!runs_beside(teams, waiting, one, other) && !runs_beside(teams, waiting, other, one)) continue;
    teams.all[one].neighbours.insert(other);
    pipelines.join(one.index, other.index);
  }
  for (const TeamId id : teams.all.ids()) teams.all[id].pipeline = TeamId(pipelines.find(id.index));
  return teams;
}

}  // namespace culprit::analysis
