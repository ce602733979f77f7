// What if an I/O call or a sleep cost nothing?

#include "analysis/candidates/scene.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// The blocking calls from one function of the user's.
struct Site {
  Group group;  ///< Its cost is the time in the calls.
  std::map<StackId, Ns> stacks;
  Ns blocked = 0;
  Ns under_lock = 0;
};

struct Sleep {
  Ns begin;
  Ns end;
  FunctionId function;
  auto operator<=>(const Sleep&) const = default;
};

/// Adds the functions of which most sleeps overlap another.
void add_concurrent(std::vector<Sleep> sleeps, std::set<FunctionId>& functions) {
  std::ranges::sort(sleeps);
  std::map<FunctionId, std::int64_t> balance;
  Ns reach = 0;
  for (std::size_t i = 0; i < sleeps.size(); ++i) {
    const bool meets_next = i + 1 < sleeps.size() && sleeps[i + 1].begin < sleeps[i].end;
    balance[sleeps[i].function] += sleeps[i].begin < reach || meets_next ? 1 : -1;
    reach = std::max(reach, sleeps[i].end);
  }
  for (const auto& [function, concurrent] : balance) {
    if (concurrent > 0) functions.insert(function);
  }
}

bool lives_by_sleeping(const Scene& scene, const Team& team) {
  const auto sleeps = [](const Team& other) { return other.sleep * 2 > other.busy; };
  return sleeps(team) && std::ranges::any_of(team.neighbours, [&](TeamId id) { return sleeps(scene.teams.all[id]); });
}

/// The waits that the site's calls cause, in all groups.
Group waits_caused(const Scene& scene, FunctionId function) {
  Group caused;
  for (const auto& [key, group] : scene.charges.groups) {
    if (scene.is_negligible(group.cost)) continue;
    Ns cost = 0;
    for (const Cause& cause : explain(scene.trace.code, group)) {
      if ((cause.nature == Nature::io || cause.nature == Nature::sleep) && scene.site_function(cause.stack) == function)
        cost += cause.time;
    }
    caused.cost += cost;
    for (const auto& [id, time] : group.waiters) caused.waiters[id] += portion(time, cost, group.cost);
    for (const auto& [stack, time] : group.symptoms) caused.symptoms[stack] += portion(time, cost, group.cost);
  }
  return caused;
}

}  // namespace

std::set<FunctionId> find_working_sleeps(const Scene& scene) {
  std::set<FunctionId> working;
  std::map<FunctionId, std::vector<Sleep>> by_body;
  for (const Team& team : scene.teams.all) {
    std::map<FunctionId, std::vector<Sleep>> sleeps;
    const FunctionId body = scene.teams.portraits[team.members.back()].body;
    for (const LocationId member : team.members) {
      for (const Step& step : scene.steps()[member]) {
        const Call& call = step.call;
        if (call.action != Action::sleep) continue;
        const Sleep sleep{call.begin, call.end, scene.site_function(call.stack)};
        sleeps[sleep.function].push_back(sleep);
        if (team.sleep * 4 > team.busy * 3) by_body[body].push_back(sleep);
      }
    }
    for (auto& [function, own] : sleeps) {
      if (lives_by_sleeping(scene, team)) working.insert(function);
      add_concurrent(std::move(own), working);
    }
  }
  // Where threads do little but sleep, stages and tasks of several kinds each overlap with those of the other kinds.
  for (auto& [body, sleeps] : by_body) add_concurrent(std::move(sleeps), working);
  return working;
}

void propose_calls(const Scene& scene, std::vector<Candidate>& candidates) {
  std::map<FunctionId, Site> sites;
  for (const Column<Step>& steps : scene.steps()) {
    for (const Step& step : steps) {
      const Call& call = step.call;
      const Ns time = step.call_cpu + step.call_blocked;
      const FunctionId function = step.parts.blocking > 0 ? scene.site_function(call.stack) : FunctionId();
      if (!function || (call.action == Action::sleep && scene.working_sleeps.contains(function))) continue;
      Site& site = sites[function];
      site.group.cost += time;
      site.group.count += call.count;
      site.group.latecomers[step.location] += time;
      site.group.objects[call.action == Action::sleep ? ObjectId() : call.object] += time;
      site.group.intervals.emplace_back(call.begin, call.end);
      site.stacks[call.stack] += time;
      site.blocked += step.call_blocked;
      if (step.under_lock) site.under_lock += time;
    }
  }
  std::map<FunctionId, Ns> costs;
  for (const auto& [function, site] : sites) costs[function] = site.group.cost;
  double proposed = 0;
  for (const auto& [function, cost] : ranked(costs)) {
    if (scene.is_negligible(cost) || ++proposed > scene.settings.most_candidates) break;
    Site& site = sites[function];
    const Group caused = waits_caused(scene, function);
    if (!scene.is_negligible(caused.cost)) {
      site.group.waiters = caused.waiters;
      site.group.symptoms = caused.symptoms;
    }
    Candidate candidate = candidate_from(scene, "call", site.group);
    candidate.cause = heaviest(site.stacks);
    if (!candidate.symptom) candidate.symptom = candidate.cause;
    const ObjectId object = heaviest(site.group.objects);
    candidate.object = site.group.objects[object] * 2 > cost ? object : ObjectId();
    candidate.lost = scene.for_run(cost + caused.cost);
    for (const auto& [stack, time] : site.stacks) candidate.fix.free_calls.insert(stack);
    candidate.fix.without_lag.insert(candidate.waiters.begin(), candidate.waiters.end());
    candidate.gain = std::min(scene.replay->gain_of(candidate.fix), scene.for_run(cost));
    candidate.measures.merge(Measures{{"in-calls", to_seconds(scene.for_run(cost))},
                                      {"caused", to_seconds(scene.for_run(caused.cost))},
                                      {"blocking-share", ratio(site.blocked, cost)},
                                      {"under-lock-share", ratio(site.under_lock, cost)},
                                      {"sleeps", scene.profile.contains({Nature::sleep, candidate.cause}) ? 1 : 0}});
    candidates.push_back(std::move(candidate));
  }
}

}  // namespace culprit::analysis
