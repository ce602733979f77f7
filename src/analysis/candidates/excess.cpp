// What if excess work were shared by the team? What if a pipeline's slowest stage kept pace?

#include "analysis/candidates/scene.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

bool is_between_stages(const RunSummary& run, const GroupKey& key) {
  return key.late_team != key.waiting_team &&
         run.teams.all[key.late_team].pipeline == run.teams.all[key.waiting_team].pipeline;
}

/// How much the waiters did in the same stretches, as a share of what the latecomers did.
double early_share(const Group& group) {
  // Down a chain, most waits are between two that did the same work. Those would drown out the few that start it.
  if (group.cost * 4 > group.direct * 5) return ratio(group.matched, group.cost);
  return ratio(busy_time(resolve(group.early)), busy_time(resolve(group.late)));
}

/// Judged instance by instance, since a barrier that is passed by spinning is unseen and joins two stretches into one.
/// Ranks that run the same function on next to no data have a share, however small.
bool works_alone(const RunSummary& run, const Group& group, FunctionId function, bool across_ranks) {
  const auto time_in_function = [&](const Tally& tally) {
    Ns sum = 0;
    for (const auto& [item, time] : resolve(tally))
      sum += is_busy(item.activity) && run.site_function(item.stack) == function ? time : 0;
    return sum;
  };
  return group.alone * 2 > group.direct &&
         (!across_ranks ||
          ratio(time_in_function(group.early), time_in_function(group.late)) < run.settings.no_share / 8);
}

struct Excess : Group {
  bool across_ranks = false;
  bool alone_at_it = false;
};

/// Functions in excess between the same synchronisations are one fix, and so is one function in excess in several
/// places.
std::vector<Excess> group_by_fix(const RunSummary& run) {
  std::map<std::tuple<StackId, TeamId, bool>, Group> by_place;
  for (const auto& [key, group] : run.delay_costs.groups) {
    const Team& waiting = run.teams.all[key.waiting_team];
    const bool could_help = waiting.is_working || waiting.slots > 1;
    if (!key.lock && could_help && !is_between_stages(run, key))
      by_place[{key.stack, key.late_team, key.across_ranks}].merge(group);
  }
  std::map<std::tuple<FunctionId, TeamId, bool, bool>, Group> by_function;
  for (const auto& [place, group] : by_place) {
    const auto& [stack, team, across_ranks] = place;
    Candidate probe;
    set_causes(run, explain(run.trace.code, group), probe);
    const FunctionId function = run.site_function(probe.cause);
    by_function[{function, team, across_ranks, works_alone(run, group, function, across_ranks)}].merge(group);
  }
  std::vector<Excess> groups;
  groups.reserve(by_function.size());
  for (auto& [key, group] : by_function) groups.push_back({std::move(group), std::get<2>(key), std::get<3>(key)});
  return groups;
}

/// How alike two profiles are in shape, from 0 to 1.
double likeness(const RunSummary& run, const std::vector<Cause>& excess, const Profile& whole) {
  std::map<FunctionId, Ns> own;
  std::map<FunctionId, Ns> all;
  for (const Cause& cause : excess) own[run.site_function(cause.stack)] += cause.time;
  for (const auto& [item, time] : whole) {
    if (is_busy(item.activity)) all[run.site_function(item.stack)] += time;
  }
  double common = 0;
  for (const auto& [function, time] : own)
    common += std::min(ratio(time, total(own)), ratio(all[function], total(all)));
  return common;
}

Sharing sharing_for(const RunSummary& run, const Group& group, bool waiters_have_share) {
  const TeamId late = run.teams.id_of[heaviest(group.latecomers)];
  std::set<TeamId> teams{late};
  for (const LocationId id : notable(group.waiters)) teams.insert(run.teams.id_of[id]);
  Sharing sharing{{}, 0, unite(group.intervals), run.working_sleeps};
  for (const TeamId id : teams) {
    const Team& team = run.teams.all[id];
    sharing.members.insert(sharing.members.end(), team.members.begin(), team.members.end());
    // A lone coordinator hands its section to the team; it does not join it.
    sharing.slots = waiters_have_share ? sharing.slots + team.slots : std::max(sharing.slots, team.slots);
  }
  return sharing;
}

/// In a job, threads share work inside their rank, and ranks share it thread by thread.
std::vector<Sharing> sharings_for(const RunSummary& run, const Excess& group) {
  const Trace& trace = run.trace;
  const Sharing whole = sharing_for(run, group, !group.alone_at_it);
  const LocationId late = heaviest(group.latecomers);
  if (trace.process_of(late).rank < 0) return {whole};
  std::map<std::size_t, std::map<TeamId, std::vector<LocationId>>> circles;
  const auto circle_of = [&](LocationId id) -> std::size_t {
    return group.across_ranks ? trace.locations[id].number : trace.locations[id].process.index;
  };
  for (const LocationId id : whole.members) circles[circle_of(id)][run.teams.id_of[id]].push_back(id);
  std::vector<Sharing> sharings;
  for (const auto& [circle, teams] : circles) {
    Sharing sharing{{}, 0, whole.intervals, whole.working_sleeps};
    for (const auto& [team, members] : teams) {
      const int slots = static_cast<int>(assign_slots(trace, members).size());
      sharing.members.insert(sharing.members.end(), members.begin(), members.end());
      sharing.slots = group.alone_at_it ? std::max(sharing.slots, slots) : sharing.slots + slots;
    }
    sharings.insert(circle == circle_of(late) ? sharings.begin() : sharings.end(), std::move(sharing));
  }
  return sharings;
}

/// Of several ranks with the same excess only one is the last to arrive, but the others need the same fix.
/// False if no ranks stand out over the whole run.
bool name_heavy_ranks(const RunSummary& run, const Group& group, Candidate& candidate) {
  const Trace& trace = run.trace;
  const LocationId late = heaviest(group.latecomers);
  std::map<trace::ProcessId, LocationId> mains;
  std::map<trace::ProcessId, Ns> times;
  for (const LocationId id : trace.locations.ids()) {
    if (trace.process_of(id).rank < 0 || trace.process_of(id).job != trace.process_of(late).job) continue;
    if (trace.is_rank(id)) mains[trace.locations[id].process] = id;
    Ns& sum = times[trace.locations[id].process];
    for (const auto& [item, time] : run.profiles[id])
      sum += is_busy(item.activity) && run.site_function(item.stack) == run.site_function(candidate.cause) ? time : 0;
  }
  const Ns most = times[trace.locations[late].process];
  const Ns least = ranked(times).back().second;
  if ((most - least) * 3 <
      value_at(group.waiters, heaviest(group.waiters)) * ratio(candidate.breakdown.front().time, group.cost))
    return false;
  candidate.locations.clear();
  for (const auto& [process, main] : mains) {
    if (times[process] * 2 > most + least) candidate.locations.push_back(main);
  }
  if (candidate.locations.empty()) candidate.locations = {late};
  std::ranges::sort(candidate.locations);
  std::vector<LocationId> others;
  std::ranges::set_difference(candidate.waiters, candidate.locations, std::back_inserter(others));
  if (!others.empty()) candidate.waiters = others;
  return true;
}

}  // namespace

void propose_excesses(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::vector<Excess> groups = group_by_fix(run);
  keep_costliest(run, groups);
  for (const Excess& group : groups) {
    Candidate candidate = candidate_from(run, "excess", group);
    const std::vector<Cause> causes = explain(run.trace.code, group);
    set_causes(run, causes, candidate);

    candidate.fix.sharings = sharings_for(run, group);
    const Sharing& sharing = candidate.fix.sharings.front();
    if (sharing.slots < 2) continue;
    const bool stands_out = group.across_ranks && candidate.cause && name_heavy_ranks(run, group, candidate);
    // A lone latecomer may wait now and then too, but it does not wait for itself.
    if (candidate.locations.size() == 1 && candidate.waiters.size() > 1)
      std::erase(candidate.waiters, candidate.locations.front());

    // Sharing can win back no more than the waiting that work caused, with some room for the noise in that figure.
    Ns by_work = 0;
    for (const Cause& cause : causes) by_work += is_busy(cause.activity) ? cause.time : 0;
    candidate.gain =
        std::min(run.replay->gain_of(candidate.fix), run.for_run(by_work) * 3 / 2 / std::min(sharing.slots, 2));
    candidate.measures.merge(Measures{
        {"seats", sharing.slots},
        {"late-seats", run.teams.of(heaviest(group.latecomers)).slots},
        {"early-share", early_share(group)},
        {"alone", group.alone_at_it ? 1 : 0},
        {"across-ranks", group.across_ranks ? 1 : 0},
        {"top-location-share", stands_out ? 1 : ratio(group.latecomers.at(heaviest(group.latecomers)), group.cost)},
        {"likeness", likeness(run, candidate.breakdown, resolve(group.late))}});
    candidates.push_back(std::move(candidate));
  }
}

namespace {

/// What if one of the stages, which are slowest first, kept pace with a quicker one?
Candidate stage_candidate(const RunSummary& run, const std::vector<std::pair<TeamId, Ns>>& stages, std::size_t slow,
                          std::size_t pace) {
  const Team& slowest = run.teams.all[stages[slow].first];
  Group group;
  for (const auto& [key, other] : run.delay_costs.groups) {
    if (!key.lock && key.late_team == stages[slow].first && is_between_stages(run, key)) group.merge(other);
  }
  Candidate candidate = candidate_from(run, "stage", group);
  candidate.locations = slowest.members;
  Profile own;
  for (const LocationId member : slowest.members) {
    add_all(own, run.profiles[member]);
    candidate.fix.time_factors[member] = ratio(stages[pace].second, stages[slow].second);
  }
  set_causes(run, excess_of(run.trace.code, own), candidate);
  for (const auto& [id, load] : stages) {
    const Team& team = run.teams.all[id];
    candidate.fix.without_lag.insert(team.members.begin(), team.members.end());
    if (team.slots > 1) candidate.fix.sharings.push_back({team.members, team.slots, {}, run.working_sleeps});
  }
  candidate.gain = run.replay->gain_of(candidate.fix);
  candidate.measures.merge(Measures{{"seats", slowest.slots},
                                    {"stages", static_cast<double>(stages.size())},
                                    {"load", to_seconds(run.for_run(stages[slow].second))},
                                    {"next-load", to_seconds(run.for_run(stages[pace].second))}});
  return candidate;
}

}  // namespace

void propose_stages(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::map<TeamId, std::map<TeamId, Ns>> pipelines;
  for (const TeamId id : run.teams.all.ids()) {
    if (!run.teams.all[id].neighbours.empty()) pipelines[run.teams.all[id].pipeline][id] = run.teams.all[id].load();
  }
  for (const auto& [pipeline, loads] : pipelines) {
    const auto stages = ranked(loads);
    Candidate slowest = stage_candidate(run, stages, 0, 1);
    if (!run.is_negligible(portion(slowest.lost, run.trace.duration, run.trace.wall)))
      candidates.push_back(std::move(slowest));
    // Two that are about as slow hide each other.
    for (std::size_t slow = 0;
         slow < 2 && stages.size() > 2 && stages[1].second - stages[2].second > stages[0].second - stages[1].second;
         ++slow) {
      Candidate& spare = candidates.emplace_back(stage_candidate(run, stages, slow, 2));
      spare.measures["spare"] = 1;
      spare.lost = std::max(spare.lost, run.for_run(stages[slow].second - stages[2].second));
    }
  }
}

}  // namespace culprit::analysis
