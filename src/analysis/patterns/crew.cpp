#include "analysis/patterns/crew.hpp"

#include "base/disjoint_sets.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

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
    std::ranges::stable_sort(group.members, std::greater(), given);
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
  for (const std::uint32_t member : worker.members) add_bursts(flow.actors[member], all);
  const Cover busy(std::move(all));
  std::set<ObjectId> masters;
  std::vector<bool> cuts(leader.strands.size(), worker.members.size() == 1);
  if (worker.members.size() > 1) {
    for (const Strand& strand : flow.actors[master].strands) masters.insert(strand.object);
    for (const Handoff& one : flow.handoffs) {
      if (one.from.actor == master && one.to.actor == worker.members.front()) cuts[one.to.strand] = true;
    }
    for (std::size_t i = 0; i < cuts.size() && !flow.scope.is_of_ranks; ++i)
      cuts[i] = leader.strands[i].object && masters.contains(leader.strands[i].object);
    // Of the calls with which it asks for one task, the one that waits longest.
    const auto wait_at = [&](std::size_t i) { return leader.strands[i].ready - leader.strands[i].end; };
    for (std::size_t i = 0, kept = cuts.size(); i < cuts.size(); ++i) {
      if (leader.strands[i].is_burst) kept = cuts.size();
      if (!cuts[i]) continue;
      const bool is_longer = kept == cuts.size() || wait_at(i) > wait_at(kept);
      if (kept < cuts.size()) cuts[is_longer ? kept : i] = false;
      if (is_longer) kept = i;
    }
    cuts.back() = true;
  }
  FarmTask task;
  Ns from = leader.strands.front().begin;
  for (std::size_t i = 0; i < leader.strands.size(); ++i) {
    const Strand& strand = leader.strands[i];
    task.active += strand.is_burst ? strand.active : 0;
    if (!cuts[i]) continue;
    const bool is_lone = worker.members.size() == 1;
    busy.divide(from,
                is_lone                ? strand.end
                : i + 1 == cuts.size() ? flow.to()
                                       : strand.ready,
                [&](Ns begin, Ns end, bool is_busy) {
                  if (is_busy && task.end == 0) task.begin = begin;
                  if (is_busy) task.end = end;
                });
    if (task.end > task.begin) {
      if (task.handed == 0) task.asked = task.handed = task.begin;
      if (!is_lone) task.active = task.end - task.begin;
      task.count = strand.count;
      worker.tasks.push_back(std::exchange(task, {}));
    }
    from = is_lone ? strand.resumed : strand.ready;
    if (strand.ready == strand.end || strand.touch == Touch::queue) continue;
    if (task.handed == 0) task.asked = strand.end;
    std::tie(task.handed, task.stack) = std::tie(strand.ready, strand.stack);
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
  if (sizes[usual] < 2 || sizes[usual] * 2 < workers.size()) return;
  std::erase_if(workers, [&](const Worker& worker) {
    const Actor& own = flow.actors[worker.members.front()];
    return graph.peer_of[worker.members.front()] != usual && worker.members.size() == 1 && !own.bursts.empty() &&
           own.work * 5 * static_cast<Ns>(sizes[usual]) < work[usual];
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
             return work[team] * 5 * sizes[usual] < work[usual] * sizes[team] && work[team] > 0;
           });
  });
}

void read_traffic(const Flow& flow, const Graph& graph, Crew& crew) {
  if (graph.traffic.empty()) return;
  const std::uint32_t master = find_master(flow, graph);
  crew.master = &flow.actors[master];
  crew.workers = group_around(flow, graph, master);
  drop_other_teams(flow, crew.workers);
  drop_helpers(flow, graph, crew.workers);
  double led = 0;
  double answer = 0;
  std::set<std::size_t> sizes;
  for (Worker& worker : crew.workers) {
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
    crew.measures["handouts"] += static_cast<double>(graph.traffic.at({master, leader}).count);
    // What it does before the master's first word is its own set-up.
    std::erase_if(worker.tasks,
                  [&](const FarmTask& task) { return task.begin < graph.traffic.at({master, leader}).first; });
  }
  double gives = 0;
  for (const Strand& strand : crew.master->strands) gives += strand.touch == Touch::give ? strand.count : 0;
  crew.measures["handouts"] = std::min(crew.measures["handouts"], gives);
  const auto count = static_cast<double>(std::max<std::size_t>(crew.workers.size(), 1));
  crew.measures.merge(
      Measures{{"led", led / count}, {"answering", answer / count}, {"like_groups", sizes.size() == 1 ? 1 : 0}});
}

void read_tasks(const Flow& flow, const Flow& tasks, Crew& crew) {
  std::map<const Actor*, std::int64_t> creators;
  std::map<LocationId, std::vector<FarmTask>> runs;
  std::int64_t count = 0;
  for (const Handoff& one : tasks.handoffs) {
    if (one.kind != Handoff::Kind::start) continue;
    ++creators[&tasks.actors[one.from.actor]];
    ++count;
  }
  crew.master = heaviest(creators);
  for (const Handoff& one : tasks.handoffs) {
    const Actor& actor = tasks.actors[one.to.actor];
    if (one.kind != Handoff::Kind::start || &tasks.actors[one.from.actor] != crew.master) continue;
    FarmTask task{0, tasks.at(one.from).end, actor.strands.front().begin, actor.strands.back().end, 0, 1, actor.origin};
    task.asked = task.begin;
    task.active = std::max<Ns>(task.end - task.begin, 0);
    for (const Strand& strand : actor.strands) task.active -= strand.time - strand.active;
    runs[actor.location].push_back(task);
  }
  for (std::uint32_t i = 0; i < flow.actors.size(); ++i) {
    const LocationId id = flow.actors[i].location;
    if (!runs.contains(id) && !flow.trace->locations[id].runs_openmp) continue;
    std::ranges::stable_sort(runs[id], {}, &FarmTask::begin);
    crew.workers.push_back({{i}, std::move(runs[id])});
  }
  const auto ordered = std::ranges::count(tasks.handoffs, Handoff::Kind::data, &Handoff::kind);
  crew.measures = {{"handouts", static_cast<double>(count)},
                   {"like_groups", 1},
                   {"answering", 0},
                   {"led", ratio(creators[crew.master] - std::min(ordered, creators[crew.master]), count)}};
}

}  // namespace

Crew find_crew(const Scenery& scenery) {
  Crew crew;
  if (scenery.has_tasks()) {
    read_tasks(scenery.flow, scenery.tasks, crew);
  } else {
    read_traffic(scenery.flow, scenery.graph, crew);
  }
  return crew;
}

}  // namespace culprit::analysis
