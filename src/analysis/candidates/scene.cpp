#include "analysis/candidates/scene.hpp"

#include "base/statistics.hpp"

namespace culprit::analysis {

namespace {

/// The shortest of the location's phases that covers most of the intervals.
std::string phase_of(const Trace& trace, LocationId id, const std::vector<std::pair<Ns, Ns>>& intervals) {
  std::map<std::string, std::pair<Ns, Ns>> phases;
  Ns whole = 0;
  for (const auto& [from, to] : intervals) whole += to - from;
  for (const trace::Episode& episode : trace.episodes) {
    if (episode.is_state || (episode.location != id && episode.location != trace.locations[id].creator)) continue;
    auto& [length, covered] = phases[episode.name];
    length += episode.end - episode.begin;
    for (auto at = std::ranges::upper_bound(intervals, episode.begin, {}, &std::pair<Ns, Ns>::second);
         at != intervals.end() && at->first < episode.end; ++at) {
      covered += overlap(at->first, at->second, episode.begin, episode.end);
    }
  }
  std::erase_if(phases, [&](const auto& phase) { return phase.second.second * 4 <= whole * 3; });
  return phases.empty() ? ""
                        : std::ranges::min_element(phases, {}, [](const auto& phase) { return phase.second; })->first;
}

}  // namespace

int RunSummary::active_threads() const {
  std::vector<LocationId> active;
  for (const LocationSummary& summary : teams.summaries) {
    const trace::Location& location = trace.locations[summary.id];
    if (ratio(summary.busy + summary.spin, location.end - location.begin) >= settings.working_share ||
        trace.is_rank(summary.id))
      active.push_back(summary.id);
  }
  return static_cast<int>(assign_slots(trace, active).size());
}

std::vector<LocationId> notable(const std::map<LocationId, Ns>& times) {
  const Ns most = value_at(times, heaviest(times));
  std::vector<LocationId> locations;
  for (const auto& [id, time] : times) {
    if (time * 8 >= most) locations.push_back(id);
  }
  return locations;
}

Candidate candidate_from(const RunSummary& run, const char* shape, const Group& group) {
  // An empty slot waits nowhere, so a real wait is the better symptom wherever it is a fair part.
  std::map<StackId, Ns> symptoms = group.symptoms;
  symptoms[{}] /= 10;
  Candidate candidate{shape, heaviest(symptoms), {}, {}, notable(group.latecomers), notable(group.waiters)};
  if (candidate.symptom) candidate.object = heaviest(group.objects);
  const auto intervals = unite(group.intervals);
  candidate.from = intervals.empty() ? 0 : intervals.front().first;
  candidate.to = intervals.empty() ? run.trace.duration : intervals.back().second;
  if (!group.latecomers.empty()) candidate.phase = phase_of(run.trace, heaviest(group.latecomers), intervals);
  candidate.late_path = resolve(group.late);
  candidate.early_path = resolve(group.early);
  candidate.lost = run.for_run(group.cost);
  candidate.measures = {{"waited", to_seconds(run.for_run(total(group.waiters)))},
                        {"count", static_cast<double>(group.count)},
                        {"folded-share", ratio(group.folded, total(group.waiters))}};
  return candidate;
}

void set_causes(const RunSummary& run, const std::vector<Cause>& causes, Candidate& candidate) {
  std::map<Activity, Ns> activities;
  for (const Cause& cause : causes) {
    const bool is_work =
        cause.activity == Activity::sleep && run.working_sleeps.contains(run.site_function(cause.stack));
    activities[is_work ? Activity::work : cause.activity] += cause.time;
    if (cause.stack && is_busy(cause.activity) && cause.time > 0) candidate.breakdown.push_back(cause);
  }
  candidate.breakdown = join_nameless(run.trace.code, candidate.breakdown);
  if (!candidate.breakdown.empty()) candidate.cause = candidate.breakdown.front().stack;
  const Ns all = total(activities);
  candidate.measures["work-share"] = ratio(activities[Activity::work], all);
  candidate.measures["blocking-share"] = ratio(activities[Activity::io] + activities[Activity::sleep], all);
  candidate.measures["fault-share"] = ratio(activities[Activity::faults], all);
  candidate.measures["no-core-share"] = ratio(activities[Activity::no_core], all);
}

}  // namespace culprit::analysis
