// What if the cores were not spent on spinning or page faults, or left unused by a binding?

#include "analysis/candidates/scene.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A candidate for all the time of one activity.
Candidate candidate_for(const RunSummary& run, const char* shape, Activity activity, Ns Step::* part) {
  Group group;
  Profile profile;
  for (const LocationId id : run.trace.locations.ids()) {
    for (const auto& [item, time] : run.profiles[id]) {
      if (item.activity != activity) continue;
      if (item.stack) profile[item] += time;
      group.latecomers[id] += time;
      group.cost += time;
    }
  }
  for (const LocationId id : notable(group.latecomers)) {
    Ns begin = run.trace.locations[id].begin;
    for (const Step& step : run.steps()[id]) {
      if (step.*part * 20 > step.work || step.parts.spinning > 0) group.intervals.emplace_back(begin, step.call.begin);
      begin = step.call.end;
    }
  }
  Candidate candidate = candidate_from(run, shape, group);
  candidate.breakdown = join_nameless(run.trace.code, excess_of(run.trace.code, profile));
  if (!candidate.breakdown.empty()) candidate.symptom = candidate.cause = candidate.breakdown.front().stack;
  return candidate;
}

}  // namespace

void propose_spin(const RunSummary& run, std::vector<Candidate>& candidates) {
  if (run.is_negligible(time_in(run.profile, {Activity::spin}))) return;
  Candidate candidate = candidate_for(run, "spin", Activity::spin, &Step::spin);
  candidate.waiters = candidate.locations;
  candidate.fix.no_spin = true;
  candidate.gain = run.replay->gain_of(candidate.fix);
  candidates.push_back(std::move(candidate));
}

void propose_polling(const RunSummary& run, std::vector<Candidate>& candidates) {
  Group group;
  Ns cpu = 0;
  for (const Column<Step>& steps : run.steps()) {
    for (const Step& step : steps) {
      cpu += step.work + step.spin + step.sync + step.faults + step.call_cpu + step.wait_cpu;
      if (step.wait_cpu == 0) continue;
      group.cost += step.wait_cpu;
      group.latecomers[step.location] += step.wait_cpu;
      group.symptoms[step.call.stack] += step.wait_cpu;
      group.objects[step.call.object] += step.wait_cpu;
    }
  }
  if (run.is_negligible(group.cost)) return;
  group.waiters = group.latecomers;
  Candidate candidate = candidate_from(run, "polling", group);
  candidate.cause = candidate.symptom;
  // The replay already does without it. What other programs took from the cores is no part of the difference.
  const double each = 1 / run.replay->cores();
  candidate.gain = run.for_run(std::max<Ns>(
      std::min({run.replay->slack(), scaled(group.cost, each), scaled(cpu, each) - run.replay->baseline()}), 0));
  candidates.push_back(std::move(candidate));
}

void propose_faults(const RunSummary& run, std::vector<Candidate>& candidates) {
  if (run.is_negligible(time_in(run.profile, {Activity::faults}))) return;
  Candidate candidate = candidate_for(run, "faults", Activity::faults, &Step::faults);
  candidate.fix.no_faults = true;
  candidate.gain = run.replay->gain_of(candidate.fix);
  std::int64_t faults = 0;
  for (const trace::Timeline& timeline : run.trace.timelines)
    faults += timeline.usage.empty() ? 0 : timeline.usage.back().faults;
  candidate.measures["count"] = static_cast<double>(run.for_run(faults));
  candidates.push_back(std::move(candidate));
}

void propose_binding(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::map<std::tuple<int, int, trace::HostId>, Group> bindings;
  for (const LocationId id : run.trace.locations.ids()) {
    const trace::Location& location = run.trace.locations[id];
    if (location.cores == 0 || location.cores >= run.replay->cores_for(id) || !run.teams.of(id).is_working) continue;
    Group& group = bindings[{location.cores, location.first_core, run.trace.process_of(id).host}];
    group.cost += group.waiters[id] = group.latecomers[id] = time_in(run.profiles[id], {Activity::no_core});
    add_all(group.late, run.profiles[id]);
  }
  const auto worst = std::ranges::max_element(bindings, {}, [](const auto& entry) { return entry.second.cost; });
  if (worst == bindings.end() || run.is_negligible(worst->second.cost)) return;
  Candidate candidate = candidate_from(run, "binding", worst->second);
  set_causes(run, excess_of(run.trace.code, worst->second.late), candidate);
  candidate.symptom = candidate.cause;
  candidate.fix.unbound = true;
  candidate.gain = run.replay->gain_of(candidate.fix);
  candidate.measures.merge(Measures{{"seats", std::get<0>(worst->first)}, {"first-core", std::get<1>(worst->first)}});
  candidates.push_back(std::move(candidate));
}

}  // namespace culprit::analysis
