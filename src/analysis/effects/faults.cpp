// A page fault is explained by where its memory came from, and by whether that had been given back to the system.

#include "analysis/effects/effect.hpp"
#include "analysis/predict/resolve.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

constexpr const char* first_touch = "first touch";
constexpr const char* taken_again = "returned and taken again";
constexpr const char* mapped_again = "mapped each time";
constexpr const char* forked = "shared by fork";
/// A process that forks less often than this is starting its workers.
constexpr Ns least_forks = 20;
/// A few calls of mmap are over before any sample falls in them.
constexpr std::size_t least_mapping_samples = 3;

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

/// Where the program maps and unmaps files, again and again. None if it does not.
StackId find_mapping(const RunSummary& run) {
  std::map<StackId, Ns> stacks;
  std::size_t samples = 0;
  const trace::Code& code = run.trace.code;
  for (const trace::Timeline& timeline : run.trace.timelines) {
    for (const trace::Sample& sample : timeline.samples) {
      if (!sample.stack || code.caller(sample.stack) != code.site(sample.stack) ||
          !symbols::has_role(code.name_of(sample.stack), symbols::Role::maps_memory))
        continue;
      stacks[sample.stack] += sample.weight;
      ++samples;
    }
  }
  return samples >= least_mapping_samples ? heaviest(stacks) : StackId();
}

/// Where a process forks, again and again. Each time its pages are shared, and its next write to each one faults.
StackId find_forking(const Trace& trace, LocationId faulting) {
  std::map<StackId, Ns> forks;
  for (const trace::Location& child : trace.locations) {
    if (child.creator && trace.locations[child.creator].process == trace.locations[faulting].process &&
        trace.code.name_of(child.created_at) == "fork")
      ++forks[child.created_at];
  }
  return value_at(forks, heaviest(forks)) >= least_forks ? heaviest(forks) : StackId();
}

/// The location with the most time in faults.
LocationId most_faulting(const RunSummary& run) {
  std::map<LocationId, Ns> times;
  for (const LocationId id : run.trace.locations.ids()) times[id] = time_in(run.profiles[id], {Activity::fault});
  return heaviest(times);
}

/// Mapping and unmapping the memory each cost no more than its faults.
constexpr Ns most_gain_per_faulting = 3;

/// Giving memory back is work for the kernel, which no sample sees. So it is what a thread does while others wait for
/// it and it is seldom sampled.
void remove_serial_freeing(const RunSummary& run, Fix& fix) {
  for (const auto& [key, group] : run.delay_costs.groups) {
    if (key.lock || run.is_negligible(group.cost) || !is_most_of(group.alone, group.direct)) continue;
    const LocationId late = heaviest(group.latecomers);
    const Intervals when = unite(group.intervals);
    Ns length = 0;
    Ns sampled = 0;
    for (const auto& [from, to] : when) length += to - from;
    for (const trace::Sample& sample : run.trace.timelines[late].samples)
      sampled += sample.is_of_user_code() && is_during(when, sample.time) ? sample.weight : 0;
    if (!when.empty() && !is_most_of(sampled, length))
      fix.emplace_back(Scale{{.activities = {Activity::user}, .parts = {Part::gap}, .locations = {late}, .when = when},
                             ratio(sampled, length)});
  }
}

/// The costliest story comes first, and speaks for the finding.
void conclude_faults(const RunSummary& run, EffectGroup& effect_group, std::vector<Candidate>& candidates) {
  const auto candidate = std::ranges::find(candidates, "faults", &Candidate::shape);
  if (candidate == candidates.end() || candidate->words.contains("pattern")) return;
  const StackId allocation = effect_group.object ? run.trace.objects[effect_group.object].allocated_at : StackId();
  const StackId mapping = allocation ? StackId() : find_mapping(run);
  candidate->words["pattern"] = mapping ? mapped_again : effect_group.shown.pattern;
  const double object_share = effect_group.shown.seconds / std::max(to_seconds(candidate->lost), 1e-9);
  candidate->measures["object-share"] = std::min(object_share, 1.0);
  if (effect_group.shown.object != "unnamed memory") candidate->object = effect_group.object;
  if (effect_group.shown.pattern != taken_again && !mapping) return;
  // What the user can change is where the memory is taken. The places that fault go beneath it.
  if (mapping || (allocation && run.trace.code.frame(run.trace.code.site(allocation)).line > 0))
    candidate->cause = mapping ? mapping : allocation;
  if (const StackId fork = mapping ? StackId() : find_forking(run.trace, most_faulting(run))) {
    candidate->cause = fork;
    candidate->words["pattern"] = forked;
    return;
  }
  // Memory that is reused need not be mapped and unmapped either. That costs no more than faulting it in.
  const double share = ratio(time_in(run.profile, {Activity::fault}), time_in(run.profile, {Activity::kernel}));
  candidate->fix.emplace_back(Scale{{.activities = {Activity::kernel}}, std::max(1 - share, 0.0)});
  remove_serial_freeing(run, candidate->fix);
  candidate->prediction =
      predict_within(*run.model, candidate->fix, Bound::time_removed, most_gain_per_faulting * candidate->lost);
}

}  // namespace

const Effect page_faults{explain_faults, conclude_faults};

}  // namespace culprit::analysis
