#include "analysis/patterns/farm_roles.hpp"

#include "base/disjoint_sets.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A thread that does this many times less work than the usual worker has some other job.
constexpr Ns worker_over_helper = 5;

std::vector<Worker> group_around(const Flow& flow, const Graph& graph, std::uint32_t master) {
  DisjointSets sets(flow.actors.size());
  // Threads that take from one queue are separate workers, even if they also wait for one another.
  const auto join = [&](const ActorPair& pair) {
    if (graph.peer_of[pair.first] != graph.peer_of[pair.second] || !graph.traffic.contains({master, pair.first}))
      sets.join(pair.first, pair.second);
  };
  for (const auto& [pair, traffic] : graph.traffic) {
    if (pair.first != master && pair.second != master && traffic.count > 1) join(pair);
  }
  std::map<ActorPair, int> met;
  for (const Meeting& meeting : flow.meetings) {
    // What a collective of all passes on along its tree also shows as one member's arrival.
    const bool has_master = std::ranges::count(meeting.arrivals, master, &Place::actor) > 0 ||
                            std::ranges::count(meeting.departures, master, &Place::actor) > 0;
    for (std::size_t i = 1; !has_master && i < meeting.arrivals.size(); ++i) {
      const ActorPair pair = std::minmax(meeting.arrivals[0].actor, meeting.arrivals[i].actor);
      if (++met[pair] > 1) join(pair);
    }
  }
  for (std::uint32_t i = 0; i < flow.actors.size(); ++i) {
    const int parent = flow.actors[i].parent;
    if (i != master && parent >= 0 && graph.traffic.contains({master, parent}) && flow.actors[parent].parent >= 0)
      sets.join(i, parent);
  }
  std::map<std::size_t, Worker> groups;
  for (std::uint32_t i = 0; i < flow.actors.size(); ++i) {
    if (i != master) groups[sets.find(i)].members.push_back(i);
  }
  std::vector<Worker> workers;
  for (auto& [first, group] : groups) {
    const auto given = [&](std::uint32_t member) { return value_at(graph.traffic, {master, member}).count; };
    rank_by(group.members, given);
    if (given(group.members.front()) > 0) workers.push_back(std::move(group));
  }
  return workers;
}

/// The one without which the others fall into the most groups that it feeds, of the few that could be it.
std::uint32_t find_master(const Flow& flow, const Graph& graph) {
  constexpr std::size_t most_tried = 3;
  std::map<std::uint32_t, int> fed;
  std::map<std::uint32_t, Ns> leisure;
  for (const auto& [pair, traffic] : graph.traffic) {
    if (++fed[pair.first] > 1) leisure[pair.first] = -flow.actors[pair.first].work;
  }
  std::map<std::uint32_t, std::pair<std::size_t, Ns>> scores;
  const auto try_first_of = [&](const auto& ranking) {
    for (const auto& [actor, value] : ranking | std::views::take(most_tried))
      scores[actor] = {group_around(flow, graph, actor).size(), -flow.actors[actor].work};
  };
  try_first_of(ranked(fed));
  // The members of a group may have more neighbours than their master has groups. But they work more.
  try_first_of(ranked(leisure));
  return heaviest(scores);
}

/// A lone worker's tasks are its bursts. A group's last from one hand-out to the last work before the next.
void find_tasks(const Flow& flow, std::uint32_t master, Worker& worker) {
  const Actor& leader = flow.actors[worker.members.front()];
  Intervals all;
  for (const std::uint32_t member : worker.members) add_long_bursts(flow.actors[member], all);
  const Cover busy(std::move(all));
  std::set<ObjectId> masters;
  std::vector<bool> cuts(leader.bursts.size(), worker.members.size() == 1);
  if (worker.members.size() > 1) {
    for (const Burst& burst : flow.actors[master].bursts) masters.insert(burst.object);
    for (const Handoff& one : flow.handoffs) {
      if (one.from.actor == master && one.to.actor == worker.members.front()) cuts[one.to.burst] = true;
    }
    for (std::size_t i = 0; i < cuts.size() && !flow.scope.is_of_ranks; ++i)
      cuts[i] = leader.bursts[i].object && masters.contains(leader.bursts[i].object);
    // Of the calls with which it asks for one task, the one that waits longest.
    const auto wait_at = [&](std::size_t i) { return leader.bursts[i].ready - leader.bursts[i].end; };
    for (std::size_t i = 0, kept = cuts.size(); i < cuts.size(); ++i) {
      if (leader.bursts[i].is_long) kept = cuts.size();
      if (!cuts[i]) continue;
      const bool is_longer = kept == cuts.size() || wait_at(i) > wait_at(kept);
      if (kept < cuts.size()) cuts[is_longer ? kept : i] = false;
      if (is_longer) kept = i;
    }
    cuts.back() = true;
  }
  FarmTask task;
  Ns from = leader.bursts.front().begin;
  for (std::size_t i = 0; i < leader.bursts.size(); ++i) {
    const Burst& burst = leader.bursts[i];
    task.active += burst.is_long ? burst.active : 0;
    if (!cuts[i]) continue;
    const bool is_lone = worker.members.size() == 1;
    busy.divide(from,
                is_lone                ? burst.end
                : i + 1 == cuts.size() ? flow.to()
                                       : burst.ready,
                [&](Ns begin, Ns end, bool is_busy) {
                  if (is_busy && task.end == 0) task.begin = begin;
                  if (is_busy) task.end = end;
                });
    if (task.end > task.begin) {
      if (task.handed == 0) task.asked = task.handed = task.begin;
      if (!is_lone) task.active = task.end - task.begin;
      task.count = burst.count;
      worker.tasks.push_back(std::exchange(task, {}));
    }
    from = is_lone ? burst.resumed : burst.ready;
    if (burst.ready == burst.end || burst.sync == SyncKind::queue) continue;
    if (task.handed == 0) task.asked = burst.end;
    std::tie(task.handed, task.stack) = std::tie(burst.ready, burst.stack);
  }
}

/// Where most workers are threads that behave alike, one that differs and does little has some other job.
void drop_helpers(const Flow& flow, const Graph& graph, std::vector<Worker>& workers) {
  std::map<std::uint32_t, std::size_t> sizes;
  std::map<std::uint32_t, Ns> work;
  for (const Worker& worker : workers) {
    ++sizes[graph.peer_of[worker.members.front()]];
    work[graph.peer_of[worker.members.front()]] += flow.actors[worker.members.front()].work;
  }
  const std::uint32_t usual = heaviest(work);
  if (sizes[usual] < 2 || is_most_of(std::ssize(workers) - static_cast<Ns>(sizes[usual]), std::ssize(workers))) return;
  std::erase_if(workers, [&](const Worker& worker) {
    const Actor& own = flow.actors[worker.members.front()];
    return graph.peer_of[worker.members.front()] != usual && worker.members.size() == 1 && !own.long_bursts.empty() &&
           own.work * worker_over_helper * static_cast<Ns>(sizes[usual]) < work[usual];
  });
}

/// Nor is a thread a worker if it is in another team than those that do the work, and does far less than they do.
void drop_other_teams(const Flow& flow, std::vector<Worker>& workers) {
  std::map<TeamId, Ns> work;
  std::map<TeamId, Ns> sizes;
  for (const Worker& worker : workers) {
    for (const std::uint32_t member : worker.members) {
      work[flow.actors[member].team] += flow.actors[member].work;
      ++sizes[flow.actors[member].team];
    }
  }
  const TeamId usual = heaviest(work);
  std::erase_if(workers, [&](const Worker& worker) {
    return sizes[usual] > 1 && std::ranges::all_of(worker.members, [&](std::uint32_t member) {
             const TeamId team = flow.actors[member].team;
             return work[team] * worker_over_helper * sizes[usual] < work[usual] * sizes[team] && work[team] > 0;
           });
  });
}

/// The programs on either side of one in a shell's pipeline are not its workers, though it gives both their turns.
void drop_other_programs(const Flow& flow, std::vector<Worker>& workers) {
  const auto program_of = [&](const Worker& worker) -> const std::string& {
    return flow.trace->processes[flow.trace->process_of(flow.actors[worker.members.front()].location).program].name;
  };
  std::map<std::string, Ns> counts;
  for (const Worker& worker : workers) ++counts[program_of(worker)];
  if (counts.size() > 1) std::erase_if(workers, [&](const Worker& worker) { return counts[program_of(worker)] == 1; });
}

void read_traffic(const Flow& flow, const Graph& graph, FarmRoles& farm) {
  if (graph.traffic.empty()) return;
  const std::uint32_t master = find_master(flow, graph);
  farm.master = &flow.actors[master];
  farm.workers = group_around(flow, graph, master);
  if (flow.trace->has_cpu_times && !flow.scope.is_of_ranks) drop_other_programs(flow, farm.workers);
  drop_other_teams(flow, farm.workers);
  drop_helpers(flow, graph, farm.workers);
  double led = 0;
  double answer = 0;
  std::set<std::size_t> sizes;
  for (Worker& worker : farm.workers) {
    find_tasks(flow, master, worker);
    const std::uint32_t leader = worker.members.front();
    const bool answers = std::ranges::any_of(
        worker.members, [&](std::uint32_t member) { return graph.traffic.contains({member, master}); });
    answer += answers ? 1 : 0;
    led += !graph.traffic.contains({leader, master}) || graph.is_upstream(flow, master, leader) ||
                   graph.is_fed_by(flow, leader, master)
               ? 1
               : 0;
    sizes.insert(worker.members.size());
    farm.measures["handouts"] += static_cast<double>(graph.traffic.at({master, leader}).count);
    // What it does before the master's first word is its own set-up.
    std::erase_if(worker.tasks,
                  [&](const FarmTask& task) { return task.begin < graph.traffic.at({master, leader}).first; });
  }
  double gives = 0;
  for (const Burst& burst : farm.master->bursts) gives += burst.sync == SyncKind::give ? burst.count : 0;
  farm.measures["handouts"] = std::min(farm.measures["handouts"], gives);
  const auto count = static_cast<double>(std::max<std::size_t>(farm.workers.size(), 1));
  farm.measures.merge(
      Measures{{"led", led / count}, {"answering", answer / count}, {"like_groups", sizes.size() == 1 ? 1 : 0}});
}

void read_tasks(const Flow& flow, const Flow& tasks, FarmRoles& farm) {
  std::map<const Actor*, std::int64_t> creators;
  std::map<LocationId, std::vector<FarmTask>> runs;
  std::int64_t count = 0;
  for (const Handoff& one : tasks.handoffs) {
    if (one.kind != Handoff::Kind::start) continue;
    ++creators[&tasks.actors[one.from.actor]];
    ++count;
  }
  farm.master = heaviest(creators);
  for (const Handoff& one : tasks.handoffs) {
    const Actor& actor = tasks.actors[one.to.actor];
    if (one.kind != Handoff::Kind::start || &tasks.actors[one.from.actor] != farm.master) continue;
    FarmTask task{0, tasks.at(one.from).end, actor.bursts.front().begin, actor.bursts.back().end, 0, 1, actor.origin};
    task.asked = task.begin;
    task.active = std::max<Ns>(task.end - task.begin, 0);
    for (const Burst& burst : actor.bursts) task.active -= burst.time - burst.active;
    runs[actor.location].push_back(task);
  }
  for (std::uint32_t i = 0; i < flow.actors.size(); ++i) {
    const LocationId id = flow.actors[i].location;
    if (!runs.contains(id) && !flow.trace->locations[id].runs_openmp) continue;
    sort_by(runs[id], &FarmTask::begin);
    farm.workers.push_back({{i}, std::move(runs[id])});
  }
  const auto ordered = std::ranges::count(tasks.handoffs, Handoff::Kind::data, &Handoff::kind);
  farm.measures = {{"handouts", static_cast<double>(count)},
                   {"like_groups", 1},
                   {"answering", 0},
                   {"led", ratio(creators[farm.master] - std::min(ordered, creators[farm.master]), count)}};
}

}  // namespace

FarmRoles find_farm_roles(const PatternInput& input) {
  FarmRoles farm;
  if (input.has_tasks()) {
    read_tasks(input.flow, input.tasks, farm);
  } else {
    read_traffic(input.flow, input.graph, farm);
  }
  return farm;
}

}  // namespace culprit::analysis
