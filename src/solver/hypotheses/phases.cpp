// What the models of behaviour add to a diagnosis: when each finding's loss is, and the states themselves.

#include "models/behaviour/phases.hpp"

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "models/behaviour/describe.hpp"
#include "models/input/sequences.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

/// A phase that has more than this share of a finding's time says nothing new about when it is.
constexpr double widest_phase = 0.9;
constexpr std::size_t window_count = 64;
/// A phase has the loss if that is at least this share as dense there as in its worst one.
constexpr double least_density = 0.25;
constexpr double least_covered = 0.7;
/// A longer table of states is no longer read.
constexpr int most_listed_states = 12;

/// Each of the run's windows has two times: all but the loss, and then that.
void add_loss(const trace::Trace& trace, models::Windows& windows, Ns from, Ns to, Ns lost) {
  for (const std::size_t kind : {0, 1})
    models::spread(windows, kind, ratio(from, trace.duration) * window_count, ratio(to, trace.duration) * window_count,
                   to_seconds(kind == 0 ? -lost : lost));
}

models::Windows windows_without_loss(const trace::Trace& trace, std::size_t locations) {
  return {window_count, {to_seconds(trace.duration) * ratio(static_cast<Ns>(locations), window_count), 0}};
}

/// When the latecomers ran the function that is their excess, as far as the waiters did not run it too.
models::Windows windows_of_cause(const trace::Trace& trace, const analysis::Candidate& candidate) {
  const auto function_at = [&](trace::StackId stack) { return trace.code.function_of(trace.code.site(stack)); };
  std::vector<Ns> excess(window_count);
  // Noise makes every thread late now and then, and one that is on both sides would cancel itself.
  std::vector<trace::LocationId> others = candidate.waiters;
  std::erase_if(others, [&](trace::LocationId id) { return std::ranges::count(candidate.locations, id) > 0; });
  for (const auto& [locations, sign] : {std::pair(&candidate.locations, 1), {&others, -1}}) {
    for (const trace::LocationId id : *locations) {
      for (const trace::Sample& sample : trace.timelines[id].samples) {
        if (!sample.is_of_user_code() || function_at(sample.stack) != function_at(candidate.cause)) continue;
        excess[std::min<std::size_t>(portion(window_count, sample.time, trace.duration), window_count - 1)] +=
            sign * sample.weight / std::ssize(*locations);
      }
    }
  }
  models::Windows windows = windows_without_loss(trace, 1);
  for (std::size_t i = 0; i < window_count; ++i) {
    windows[i][1] = std::clamp(to_seconds(excess[i]), 0.0, windows[i][0]);
    windows[i][0] -= windows[i][1];
  }
  return windows;
}

/// When the finding's locations waited at its symptom.
models::Windows windows_of_symptom(const Experiment& main, const analysis::Candidate& candidate) {
  const trace::Trace& trace = main.recording.trace;
  const analysis::Model& model = *main.analysis.model;
  const auto line = trace.code.line_of(candidate.symptom ? candidate.symptom : candidate.cause);
  std::set<trace::LocationId> locations(candidate.waiters.begin(), candidate.waiters.end());
  if (locations.empty()) locations.insert(candidate.locations.begin(), candidate.locations.end());
  models::Windows windows = windows_without_loss(trace, locations.size());
  for (const trace::LocationId id : locations) {
    for (const analysis::Step& step : model.typical().steps[id]) {
      const analysis::StepShape& call = model.shape(step);
      if (!call.stack || trace.code.line_of(call.stack) != line) continue;
      // One pragma is both the start of a region and its barrier.
      if (candidate.symptom && trace.code.function_of(call.stack) != trace.code.function_of(candidate.symptom))
        continue;
      const Ns waited = call.is_idle && !call.open_ended ? 0 : step.ready - step.begin;
      const Ns lost = waited + (call.is_overhead() || call.blocks() ? step.call_cpu + step.call_blocked : 0);
      add_loss(trace, windows, step.begin, step.end, lost);
    }
  }
  return windows;
}

/// Narrows the finding to the phases that have nearly all of the windows' loss, and of `expected_s`.
void place(const trace::Trace& trace, const models::Windows& windows, double expected_s, diagnosis::Finding& finding) {
  const std::vector<std::size_t> bounds = models::divide_into_phases(windows);
  std::vector<double> before{0};
  for (const std::vector<double>& window : windows) before.push_back(before.back() + window[1]);
  std::vector<double> densities;
  for (std::size_t i = 1; i < bounds.size(); ++i)
    densities.push_back((before[bounds[i]] - before[bounds[i - 1]]) / static_cast<double>(bounds[i] - bounds[i - 1]));
  const auto has_loss = [least = std::ranges::max(densities) * least_density](double density) {
    return density >= least;
  };
  const std::size_t first = bounds[std::ranges::find_if(densities, has_loss) - densities.begin()];
  const std::size_t last = bounds[densities.rend() - std::find_if(densities.rbegin(), densities.rend(), has_loss)];
  if (first >= last || before[last] - before[first] <= least_covered * std::max(before.back(), expected_s)) return;
  const auto time_of = [&](std::size_t window) {
    return to_seconds(trace.run_time(portion(trace.duration, static_cast<Ns>(window), window_count)));
  };
  // A wait begins a little after the work that causes it does.
  const double from_s = std::max(finding.from_s, time_of(first > 0 ? first - 1 : 0));
  const double to_s = std::min(finding.to_s, time_of(last));
  if (from_s >= to_s || to_s - from_s > widest_phase * (finding.to_s - finding.from_s)) return;
  std::tie(finding.from_s, finding.to_s, finding.is_in_one_phase) = std::tuple(from_s, to_s, true);
}

}  // namespace

bool place_in_phases(Workspace& work, const std::string& /*subject*/) {
  const Experiment& main = work.main();
  const trace::Trace& trace = main.recording.trace;
  if (trace.duration <= 0) return true;
  for (diagnosis::Finding& finding : work.diagnosis.findings) {
    const analysis::Candidate& candidate = main.analysis.candidates[finding.candidate];
    // The same cause may also be waited for in other places, at other times.
    const double waited_s = value_at(candidate.measures, "waited") * ratio(trace.duration, trace.wall);
    if (analysis::is_whole(trace, {main.analysis.model->typical().window}))
      place(trace, windows_of_symptom(main, candidate), waited_s, finding);
    // And the same place may have other waits.
    if (!finding.is_in_one_phase && std::string_view(candidate.shape) == "excess" && candidate.cause)
      place(trace, windows_of_cause(trace, candidate), 0, finding);
  }
  return true;
}

bool model_states(Workspace& work, const std::string& /*subject*/) {
  const Experiment& main = work.main();
  const trace::Trace& trace = main.recording.trace;
  models::Ensemble ensemble;
  models::add_timelines(trace, main.analysis.wait_lists, models::usual_states(trace), "", ensemble);
  if (const std::uint32_t only = main.recording.manifest.plan.only_thread; only != 0) {
    std::set<std::string> traced;
    for (const trace::Location& location : trace.locations) {
      if (location.number + 1 == static_cast<int>(only)) traced.insert(location.name);
    }
    std::erase_if(ensemble.sequences, [&](const models::Sequence& one) { return !traced.contains(one.name); });
  }
  if (ensemble.sequences.empty()) return true;
  const diagnosis::Behaviour behaviour = models::describe(ensemble);
  diagnosis::Table table{"state_model",
                         behaviour.period_s ? fmt::format("The states of its threads, which recur every {}:",
                                                          format_seconds(*behaviour.period_s))
                                            : "The states of its threads:",
                         {"state", "share", "visits", "holding_s"}};
  for (const diagnosis::State& state : behaviour.chain.states | std::views::take(most_listed_states))
    table.rows.push_back({state.name, state.occupancy, static_cast<double>(state.visits), state.mean_holding_s});
  work.diagnosis.tables.push_back(std::move(table));
  return true;
}

}  // namespace culprit::solver
