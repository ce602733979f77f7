// Has measuring changed the run? Its time and its periodogram are held against those under base instrumentation.

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

using diagnosis::Perturbation;
using trace::Action;

constexpr std::size_t most_repeats = 3;
/// Base instrumentation must itself disturb little, so it records this many times fewer calls.
constexpr std::uint32_t base_calls_divisor = 4;

bool is_base_call(const trace::Call& call) {
  return !call.implied && !call.moves_data &&
         (call.action == Action::meet || call.action == Action::await || call.action == Action::notify);
}

/// One thread's hand-offs, and no samples.
wire::Plan base_plan(const wire::Plan& candidate, std::uint32_t thread) {
  wire::Plan plan{.families = wire::handoffs | wire::lifetimes | wire::openmp | wire::mpi, .only_thread = thread + 1};
  std::tie(plan.delay_ns, plan.duration_ns, plan.sampler) =
      std::tuple(candidate.delay_ns, candidate.duration_ns, wire::Sampler::none);
  plan.burst_calls /= base_calls_divisor;
  plan.calls_per_s /= base_calls_divisor;
  return plan;
}

/// Of whether that thread is in one of those calls, for as long as they are recorded singly.
Footprint footprint_of(const trace::Trace& trace, std::uint32_t thread) {
  std::map<trace::LocationId, std::pair<int, std::size_t>> suitability;
  for (const trace::LocationId id : trace.locations.ids()) {
    if (trace.locations[id].number == static_cast<int>(thread))
      suitability[id] = {trace.process_of(id).rank, trace.timelines[id].calls.size()};
  }
  models::Ensemble ensemble;
  const models::StateId outside = ensemble.state_named("outside");
  const models::StateId inside = ensemble.state_named("inside");
  models::Sequence sequence;
  for (std::size_t i = 0; !suitability.empty() && i < trace.timelines[heaviest(suitability)].calls.size(); ++i) {
    const trace::Call call = trace.timelines[heaviest(suitability)].calls[i];
    if (!is_base_call(call) || call.begin < trace.focus_begin || call.end > trace.focus_end) continue;
    if (call.folded) break;
    sequence.change_to(inside, call.begin);
    sequence.change_to(outside, sequence.end = call.end);
  }
  if (!sequence.visits.empty()) ensemble.sequences.push_back(std::move(sequence));
  Footprint footprint{time_of_interest(trace), std::nullopt, models::spectrum_of(ensemble)};
  footprint.period_s = models::period_of(ensemble, footprint.spectrum);
  return footprint;
}

/// Noise only ever sets two runs apart, so the nearest of each kind are compared.
Perturbation compare(const std::vector<Footprint>& bases, const std::vector<Footprint>& candidates) {
  const Footprint& base = *std::ranges::min_element(bases, {}, &Footprint::time);
  const Footprint& candidate = *std::ranges::min_element(candidates, {}, &Footprint::time);
  Perturbation result{false, ratio(candidate.time, base.time) - 1, candidate.period_s, base.period_s, 1};
  for (const Footprint& one : bases) {
    for (const Footprint& other : candidates)
      result.spectral_distance =
          std::min(result.spectral_distance, models::distance_between(one.spectrum, other.spectrum));
  }
  return result;
}

}  // namespace

std::uint32_t thread_to_trace(const trace::Trace& trace) {
  std::map<int, std::int64_t> counts;
  for (const trace::LocationId id : trace.locations.ids()) {
    for (const trace::Call& call : trace.timelines[id].calls.all())
      counts[trace.locations[id].number] += is_base_call(call) ? call.count : 0;
  }
  return heaviest(counts);
}

bool check_perturbation(Workspace& work, const std::string& subject) {
  const std::uint32_t thread = thread_to_trace(work.main().recording.trace);
  const Experiment& experiment = work.experiment(subject);
  const auto repeat = [&](const wire::Plan& plan, std::vector<Footprint>& footprints) {
    const std::optional<formats::Recording> run = run_trial(work, plan);
    if (run) footprints.push_back(footprint_of(run->trace, thread));
    return run.has_value();
  };
  std::vector<Footprint> own{footprint_of(experiment.recording.trace, thread)};
  const wire::Plan base = base_plan(experiment.plan, thread);
  if (work.base_footprints.empty() && !repeat(base, work.base_footprints)) return true;
  Perturbation result;
  do {
    result = compare(work.base_footprints, own);
    work.engine.clear("disturbed");
    work.engine.clear("footprint");
    work.engine.add(
        "footprint",
        {{{"experiment", subject},
          {"slowdown", result.slowdown},
          {"period-change", result.period_s && result.base_period_s ? *result.period_s / *result.base_period_s - 1 : 0},
          {"distance", result.spectral_distance},
          {"repeats", static_cast<double>(own.size())},
          {"limit", work.request.search.max_overhead.value_or(work.engine.global("tolerated-slowdown"))}}});
    work.engine.run();
    result.is_disturbed = !work.engine.facts("disturbed").empty();
    // What is plain needs no repeats, and the runs are better spent on measuring more lightly.
  } while (result.is_disturbed && own.size() < most_repeats &&
           work.engine.facts("disturbed").front().number("is-plain") == 0 && repeat(experiment.plan, own) &&
           (work.base_footprints.size() >= own.size() || work.runs_left == 0 || repeat(base, work.base_footprints)));
  if (result.is_disturbed) {
    work.disturbing.push_back(fmt::format("{} ({} slower)", subject, format_share(std::max(result.slowdown, 0.0))));
    if (subject == main_experiment) work.diagnosis.perturbation = result;
    return false;
  }
  result.rejected = work.disturbing;
  work.diagnosis.perturbation = result;
  if (subject != main_experiment) std::swap(work.experiments[subject], work.experiments[main_experiment]);
  return true;
}

}  // namespace culprit::solver
