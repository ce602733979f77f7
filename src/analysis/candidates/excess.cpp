// What if excess work were shared by the team? What if a pipeline's slowest stage kept pace?

#include "analysis/candidates/scene.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

bool is_between_stages(const Scene& scene, const GroupKey& key) {
  return key.late_team != key.waiting_team &&
         scene.teams.all[key.late_team].pipeline == scene.teams.all[key.waiting_team].pipeline;
}

/// How much the waiters did in the same stretches, as a share of what the latecomers did.
double early_share(const Group& group) {
  return ratio(busy_time(resolve(group.early)), busy_time(resolve(group.late)));
}

/// Judged instance by instance, since a barrier that is passed by spinning is unseen and joins two stretches into one.
bool works_alone(const Group& group) { return group.alone * 2 > group.direct; }

/// Functions in excess between the same synchronisations are one fix, and so is one function in excess in several
/// places.
std::vector<Group> group_by_fix(const Scene& scene) {
  std::map<std::pair<StackId, TeamId>, Group> by_place;
  for (const auto& [key, group] : scene.charges.groups) {
    const Team& waiting = scene.teams.all[key.waiting_team];
    const bool could_help = waiting.is_working || waiting.seats > 1;
    if (!key.lock && could_help && !is_between_stages(scene, key)) by_place[{key.stack, key.late_team}].merge(group);
  }
  std::map<std::tuple<FunctionId, TeamId, bool>, Group> by_function;
  for (const auto& [place, group] : by_place) {
    Candidate probe;
    set_causes(scene, explain(scene.trace.code, group), probe);
    by_function[{scene.site_function(probe.cause), place.second, works_alone(group)}].merge(group);
  }
  std::vector<Group> groups;
  groups.reserve(by_function.size());
  for (auto& [key, group] : by_function) groups.push_back(std::move(group));
  return groups;
}

/// How alike two profiles are in shape, from 0 to 1.
double likeness(const Scene& scene, const std::vector<Cause>& excess, const Profile& whole) {
  std::map<FunctionId, Ns> own;
  std::map<FunctionId, Ns> all;
  for (const Cause& cause : excess) own[scene.site_function(cause.stack)] += cause.time;
  for (const auto& [item, time] : whole) {
    if (is_busy(item.nature)) all[scene.site_function(item.stack)] += time;
  }
  double common = 0;
  for (const auto& [function, time] : own)
    common += std::min(ratio(time, total(own)), ratio(all[function], total(all)));
  return common;
}

Sharing sharing_for(const Scene& scene, const Group& group, bool waiters_have_share) {
  const TeamId late = scene.teams.id_of[heaviest(group.latecomers)];
  std::set<TeamId> teams{late};
  for (const LocationId id : notable(group.waiters)) teams.insert(scene.teams.id_of[id]);
  Sharing sharing{{}, 0, unite(group.intervals), scene.working_sleeps};
  for (const TeamId id : teams) {
    const Team& team = scene.teams.all[id];
    sharing.members.insert(sharing.members.end(), team.members.begin(), team.members.end());
    // A lone coordinator hands its section to the team; it does not join it.
    sharing.seats = waiters_have_share ? sharing.seats + team.seats : std::max(sharing.seats, team.seats);
  }
  return sharing;
}

}  // namespace

void propose_excesses(const Scene& scene, std::vector<Candidate>& candidates) {
  std::vector<Group> groups = group_by_fix(scene);
  keep_costliest(scene, groups);
  for (const Group& group : groups) {
    Candidate candidate = candidate_from(scene, "excess", group);
    const std::vector<Cause> causes = explain(scene.trace.code, group);
    set_causes(scene, causes, candidate);

    const Sharing sharing = sharing_for(scene, group, !works_alone(group));
    if (sharing.seats < 2) continue;
    // A lone latecomer may wait now and then too, but it does not wait for itself.
    if (candidate.locations.size() == 1 && candidate.waiters.size() > 1)
      std::erase(candidate.waiters, candidate.locations.front());
    candidate.fix.sharings.push_back(sharing);

    // Sharing can win back no more than the waiting that work caused, with some room for the noise in that figure.
    Ns by_work = 0;
    for (const Cause& cause : causes) by_work += is_busy(cause.nature) ? cause.time : 0;
    candidate.gain =
        std::min(scene.replay->gain_of(candidate.fix), scene.for_run(by_work) * 3 / 2 / std::min(sharing.seats, 2));
    candidate.measures.merge(
        Measures{{"seats", sharing.seats},
                 {"late-seats", scene.teams.of(heaviest(group.latecomers)).seats},
                 {"early-share", early_share(group)},
                 {"alone", works_alone(group) ? 1 : 0},
                 {"top-location-share", ratio(group.latecomers.at(heaviest(group.latecomers)), group.cost)},
                 {"likeness", likeness(scene, candidate.breakdown, resolve(group.late))}});
    candidates.push_back(std::move(candidate));
  }
}

void propose_stages(const Scene& scene, std::vector<Candidate>& candidates) {
  std::map<TeamId, std::map<TeamId, Ns>> pipelines;
  for (const TeamId id : scene.teams.all.ids()) {
    if (!scene.teams.all[id].neighbours.empty())
      pipelines[scene.teams.all[id].pipeline][id] = scene.teams.all[id].load();
  }
  for (const auto& [pipeline, loads] : pipelines) {
    const auto stages = ranked(loads);
    const Team& slowest = scene.teams.all[stages[0].first];
    Group group;
    for (const auto& [key, other] : scene.charges.groups) {
      if (!key.lock && key.late_team == stages[0].first && is_between_stages(scene, key)) group.merge(other);
    }
    if (scene.is_negligible(group.cost)) continue;
    Candidate candidate = candidate_from(scene, "stage", group);
    candidate.locations = slowest.members;
    Profile own;
    for (const LocationId member : slowest.members) {
      add_all(own, scene.profiles[member]);
      candidate.fix.time_factors[member] = ratio(stages[1].second, stages[0].second);
    }
    set_causes(scene, excess_of(scene.trace.code, own), candidate);
    for (const auto& [id, load] : stages) {
      const Team& team = scene.teams.all[id];
      candidate.fix.without_lag.insert(team.members.begin(), team.members.end());
      if (team.seats > 1) candidate.fix.sharings.push_back({team.members, team.seats, {}, scene.working_sleeps});
    }
    candidate.gain = scene.replay->gain_of(candidate.fix);
    candidate.measures.merge(Measures{{"seats", slowest.seats},
                                      {"stages", static_cast<double>(stages.size())},
                                      {"load", to_seconds(scene.for_run(stages[0].second))},
                                      {"next-load", to_seconds(scene.for_run(stages[1].second))}});
    candidates.push_back(std::move(candidate));
  }
}

}  // namespace culprit::analysis
