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

bool lives_by_sleeping(const RunSummary& run, const Team& team) {
  const auto sleeps = [](const Team& other) { return other.sleep * 2 > other.busy; };
  return sleeps(team) && std::ranges::any_of(team.neighbours, [&](TeamId id) { return sleeps(run.teams.all[id]); });
}

/// The waits that the site's calls cause, in all groups.
Group waits_caused(const RunSummary& run, FunctionId function) {
  Group caused;
  for (const auto& [key, group] : run.delay_costs.groups) {
    if (run.is_negligible(group.cost)) continue;
    Ns cost = 0;
    for (const Cause& cause : explain(run.trace.code, group)) {
      if ((cause.activity == Activity::io || cause.activity == Activity::sleep) &&
          run.site_function(cause.stack) == function)
        cost += cause.time;
    }
    caused.cost += cost;
    for (const auto& [id, time] : group.waiters) caused.waiters[id] += portion(time, cost, group.cost);
    for (const auto& [stack, time] : group.symptoms) caused.symptoms[stack] += portion(time, cost, group.cost);
  }
  return caused;
}

}  // namespace

std::set<FunctionId> find_working_sleeps(const RunSummary& run) {
  std::set<FunctionId> working;
  std::map<FunctionId, std::vector<Sleep>> by_body;
  for (const Team& team : run.teams.all) {
    std::map<FunctionId, std::vector<Sleep>> sleeps;
    const FunctionId body = run.teams.summaries[team.members.back()].body;
    for (const LocationId member : team.members) {
      for (const Step& step : run.steps()[member]) {
        const Call& call = step.call;
        if (call.action != Action::sleep) continue;
        const Sleep sleep{call.begin, call.end, run.site_function(call.stack)};
        sleeps[sleep.function].push_back(sleep);
        if (team.sleep * 4 > team.busy * 3) by_body[body].push_back(sleep);
      }
    }
    for (auto& [function, own] : sleeps) {
      if (lives_by_sleeping(run, team)) working.insert(function);
      add_concurrent(std::move(own), working);
    }
  }
  // Where threads do little but sleep, stages and tasks of several kinds each overlap with those of the other kinds.
  for (auto& [body, sleeps] : by_body) add_concurrent(std::move(sleeps), working);
  return working;
}

void propose_calls(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::map<FunctionId, Site> sites;
  for (const Column<Step>& steps : run.steps()) {
    for (const Step& step : steps) {
      const Call& call = step.call;
      const Ns time = step.call_cpu + step.call_blocked;
      const FunctionId function = step.parts.blocking > 0 ? run.site_function(call.stack) : FunctionId();
      if (!function || (call.action == Action::sleep && run.working_sleeps.contains(function))) continue;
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
    if (run.is_negligible(cost) || ++proposed > run.settings.most_candidates) break;
    Site& site = sites[function];
    const Group caused = waits_caused(run, function);
    if (!run.is_negligible(caused.cost)) {
      site.group.waiters = caused.waiters;
      site.group.symptoms = caused.symptoms;
    }
    Candidate candidate = candidate_from(run, "call", site.group);
    candidate.cause = heaviest(site.stacks);
    if (!candidate.symptom) candidate.symptom = candidate.cause;
    const ObjectId object = heaviest(site.group.objects);
    candidate.object = site.group.objects[object] * 2 > cost ? object : ObjectId();
    candidate.lost = run.for_run(cost + caused.cost);
    for (const auto& [stack, time] : site.stacks) candidate.fix.free_calls.insert(stack);
    candidate.fix.without_lag.insert(candidate.waiters.begin(), candidate.waiters.end());
    candidate.gain = std::min(run.replay->gain_of(candidate.fix), run.for_run(cost));
    candidate.measures.merge(Measures{{"in-calls", to_seconds(run.for_run(cost))},
                                      {"caused", to_seconds(run.for_run(caused.cost))},
                                      {"blocking-share", ratio(site.blocked, cost)},
                                      {"under-lock-share", ratio(site.under_lock, cost)},
                                      {"sleeps", run.profile.contains({Activity::sleep, candidate.cause}) ? 1 : 0}});
    candidates.push_back(std::move(candidate));
  }
}

}  // namespace culprit::analysis
