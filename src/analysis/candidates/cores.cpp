// What if the cores were not spent on spinning or page faults, or left unused by a binding?

#include "analysis/candidates/scene.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A candidate for all the time of one nature.
Candidate candidate_for(const Scene& scene, const char* shape, Nature nature, Ns Step::* part) {
  Group group;
  Profile profile;
  for (const LocationId id : scene.trace.locations.ids()) {
    for (const auto& [item, time] : scene.profiles[id]) {
      if (item.nature != nature) continue;
      if (item.stack) profile[item] += time;
      group.latecomers[id] += time;
      group.cost += time;
    }
  }
  for (const LocationId id : notable(group.latecomers)) {
    Ns begin = scene.trace.locations[id].begin;
    for (const Step& step : scene.steps()[id]) {
      if (step.*part * 20 > step.work || step.parts.spinning > 0) group.intervals.emplace_back(begin, step.call.begin);
      begin = step.call.end;
    }
  }
  Candidate candidate = candidate_from(scene, shape, group);
  candidate.breakdown = join_nameless(scene.trace.code, excess_of(scene.trace.code, profile));
  if (!candidate.breakdown.empty()) candidate.symptom = candidate.cause = candidate.breakdown.front().stack;
  return candidate;
}

}  // namespace

void propose_spin(const Scene& scene, std::vector<Candidate>& candidates) {
  if (scene.is_negligible(time_in(scene.profile, {Nature::spin}))) return;
  Candidate candidate = candidate_for(scene, "spin", Nature::spin, &Step::spin);
  candidate.waiters = candidate.locations;
  candidate.fix.no_spin = true;
  candidate.gain = scene.replay->gain_of(candidate.fix);
  candidates.push_back(std::move(candidate));
}

void propose_polling(const Scene& scene, std::vector<Candidate>& candidates) {
  Group group;
  Ns cpu = 0;
  for (const Column<Step>& steps : scene.steps()) {
    for (const Step& step : steps) {
      cpu += step.work + step.spin + step.sync + step.faults + step.call_cpu + step.wait_cpu;
      if (step.wait_cpu == 0) continue;
      group.cost += step.wait_cpu;
      group.latecomers[step.location] += step.wait_cpu;
      group.symptoms[step.call.stack] += step.wait_cpu;
      group.objects[step.call.object] += step.wait_cpu;
    }
  }
  if (scene.is_negligible(group.cost)) return;
  group.waiters = group.latecomers;
  Candidate candidate = candidate_from(scene, "polling", group);
  candidate.cause = candidate.symptom;
  // The replay already does without it. What other programs took from the cores is no part of the difference.
  const double each = 1 / scene.replay->cores();
  candidate.gain = scene.for_run(std::max<Ns>(
      std::min({scene.replay->slack(), scaled(group.cost, each), scaled(cpu, each) - scene.replay->baseline()}), 0));
  candidates.push_back(std::move(candidate));
}

void propose_faults(const Scene& scene, std::vector<Candidate>& candidates) {
  if (scene.is_negligible(time_in(scene.profile, {Nature::faults}))) return;
  Candidate candidate = candidate_for(scene, "faults", Nature::faults, &Step::faults);
  candidate.fix.no_faults = true;
  candidate.gain = scene.replay->gain_of(candidate.fix);
  std::int64_t faults = 0;
  for (const trace::Timeline& timeline : scene.trace.timelines)
    faults += timeline.usage.empty() ? 0 : timeline.usage.back().faults;
  candidate.measures["count"] = static_cast<double>(scene.for_run(faults));
  candidates.push_back(std::move(candidate));
}

void propose_binding(const Scene& scene, std::vector<Candidate>& candidates) {
  std::map<std::tuple<int, int, trace::HostId>, Group> bindings;
  for (const LocationId id : scene.trace.locations.ids()) {
    const trace::Location& location = scene.trace.locations[id];
    if (location.cores == 0 || location.cores >= scene.replay->cores_for(id) || !scene.teams.of(id).is_working)
      continue;
    Group& group = bindings[{location.cores, location.first_core, scene.trace.process_of(id).host}];
    group.cost += group.waiters[id] = group.latecomers[id] = time_in(scene.profiles[id], {Nature::no_core});
    add_all(group.late, scene.profiles[id]);
  }
  const auto worst = std::ranges::max_element(bindings, {}, [](const auto& entry) { return entry.second.cost; });
  if (worst == bindings.end() || scene.is_negligible(worst->second.cost)) return;
  Candidate candidate = candidate_from(scene, "binding", worst->second);
  set_causes(scene, excess_of(scene.trace.code, worst->second.late), candidate);
  candidate.symptom = candidate.cause;
  candidate.fix.unbound = true;
  candidate.gain = scene.replay->gain_of(candidate.fix);
  candidate.measures.merge(Measures{{"seats", std::get<0>(worst->first)}, {"first-core", std::get<1>(worst->first)}});
  candidates.push_back(std::move(candidate));
}

}  // namespace culprit::analysis
