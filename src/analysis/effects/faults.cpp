// A page fault is explained by where its memory came from, and by whether that had been given back to the system.

#include "analysis/effects/effect.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

constexpr const char* first_touch = "first touch";
constexpr const char* taken_again = "returned and taken again";

std::vector<Instance> explain_faults(const RunSummary& run) {
  std::map<LocationId, Ns> sampled;
  for (const LocationId id : run.trace.locations.ids()) {
    for (const trace::Sample& sample : run.trace.timelines[id].samples)
      sampled[id] += sample.kind == trace::SampleKind::faults ? sample.weight : 0;
  }
  std::vector<Instance> all;
  for (const trace::Access& access : run.trace.accesses) {
    if (!access.faults) continue;
    const Ns cost =
        portion(time_in(run.profiles[access.location], {Activity::fault}), access.weight, sampled[access.location]);
    all.push_back({"page_fault",
                   access.object,
                   access.location,
                   access.stack,
                   {},
                   run.trace.objects[access.object].allocated_at,
                   access.faults_again ? taken_again : first_touch,
                   access.time,
                   access.time,
                   cost,
                   access.weight});
  }
  return all;
}

/// The costliest story comes first, and speaks for the finding.
void conclude_faults(const RunSummary& run, EffectGroup& effect_group, std::vector<Candidate>& candidates) {
  const auto candidate = std::ranges::find(candidates, "faults", &Candidate::shape);
  if (candidate == candidates.end() || candidate->words.contains("pattern")) return;
  candidate->words["pattern"] = effect_group.shown.pattern;
  candidate->measures["object-share"] =
      std::min(effect_group.shown.seconds / std::max(to_seconds(candidate->lost), 1e-9), 1.0);
  if (effect_group.shown.object != "unnamed memory") candidate->object = effect_group.object;
  if (effect_group.shown.pattern != taken_again) return;
  // Memory that is reused need not be mapped and unmapped either. That costs no more than faulting it in.
  const double share = ratio(time_in(run.profile, {Activity::fault}), time_in(run.profile, {Activity::kernel}));
  candidate->fix.emplace_back(Scale{{.activities = {Activity::kernel}}, std::max(1 - share, 0.0)});
  candidate->prediction = predict(*run.model, candidate->fix);
}

}  // namespace

const Effect page_faults{explain_faults, conclude_faults};

}  // namespace culprit::analysis
