// A second run, on one core, shows how long the same work takes when nothing runs beside it.

#include <fmt/format.h>
#include <sched.h>

#include "analysis/analyse.hpp"
#include "base/private_files.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "record/destination.hpp"
#include "record/machine.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

constexpr std::size_t longest_alone_file = 1U << 20U;
constexpr double least_share_left = 0.001;

void apply_shares(const std::map<std::string, double>& shares_left, Experiment& experiment) {
  analysis::Analysis& analysis = experiment.analysis;
  if (!shares_left.empty() && std::ranges::count(analysis.candidates, "inflation", &analysis::Candidate::shape) == 0)
    analysis::add_inflation(experiment.recording.trace, analysis.profiles, *analysis.model, shares_left,
                            analysis.candidates);
}

/// Confines this thread, and so what it starts, to the first of its cores for as long as it lives.
class OneCore {
 public:
  OneCore() {
    sched_getaffinity(0, sizeof all_, &all_);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(record::allowed_cores(0).front(), &one);
    sched_setaffinity(0, sizeof one, &one);
  }
  ~OneCore() { sched_setaffinity(0, sizeof all_, &all_); }
  OneCore(const OneCore&) = delete;
  OneCore& operator=(const OneCore&) = delete;

 private:
  cpu_set_t all_{};
};

/// In the whole run, by the name of the function.
std::map<std::string, Ns> work_of(const trace::Trace& trace, const analysis::Analysis& analysis) {
  std::map<std::string, Ns> times;
  for (const analysis::Profile& profile : analysis.profiles) {
    for (const auto& [item, time] : profile) {
      if (item.activity == analysis::Activity::user && item.stack)
        times[trace.code.name_of(trace.code.site(item.stack))] += portion(time, trace.wall, trace.duration);
    }
  }
  return times;
}

/// Each wait that spins would last for a time slice there.
bool would_spin_for_long(const Workspace& work, const Experiment& main) {
  const double slices_s = static_cast<double>(main.recording.trace.messages) * work.engine.global("time-slice");
  return main.analysis.measures.at("spin-share") > work.engine.global("notable-share") ||
         slices_s > to_seconds(main.recording.trace.wall);
}

/// The same threads as before, which wait without spinning, and no binding that would undo ours.
record::Variables variables_for_one_core(const Experiment& main) {
  record::Variables variables{{"OMP_WAIT_POLICY", "passive"},
                              {"OMPI_MCA_hwloc_base_binding_policy", "none"},
                              {"OMPI_MCA_mpi_yield_when_idle", "1"}};
  const auto& locations = main.recording.trace.locations;
  const auto first = std::ranges::find(locations, true, &trace::Location::runs_openmp);
  const auto threads = std::ranges::count_if(
      locations, [&](const trace::Location& one) { return one.runs_openmp && one.process == first->process; });
  if (threads > 0) variables.emplace_back("OMP_NUM_THREADS", std::to_string(threads));
  return variables;
}

}  // namespace

bool run_on_one_core(Workspace& work, const std::string& /*subject*/) {
  Experiment& main = work.main();
  const trace::Trace& trace = main.recording.trace;
  if (main.analysis.measures.at("busy-cores") < work.engine.global("least-parallel-cores") || !trace.complete ||
      would_spin_for_long(work, main))
    return true;
  const record::Variables usual = main.variables;
  std::ranges::copy(variables_for_one_core(main), std::back_inserter(main.variables));
  const std::optional<formats::Recording> lone = [&] {
    const OneCore confinement;
    return run_trial(work, main.plan);
  }();
  main.variables = usual;
  if (!lone) return true;
  // A program that runs for a set time, or that has a thread's worth of work for each core, did less there.
  if (std::abs(ratio(lone->trace.wall, trace.wall) - 1) < work.engine.global("timing-noise") ||
      lone->trace.locations.size() != trace.locations.size() || lone->trace.hosts.begin()->cores != 1) {
    work.diagnosis.warnings.emplace_back(
        "On one core the program had other threads, or ran for just as long, so that run cannot show whether its work "
        "is slowed by running side by side.");
    return true;
  }
  const auto alone = work_of(lone->trace, analysis::analyse(lone->trace, findings::settings_from(work.engine), 1));
  const auto beside = work_of(trace, main.analysis);
  const double least = work.engine.global("least-inflation");
  std::map<std::string, double> shares_left;
  for (const auto& [function, time] : beside) {
    const double left = ratio(value_at(alone, function), time);
    if (left > 0 && left * least < 1 && ratio(time, total(beside)) > work.engine.global("working-share"))
      shares_left[function] = left;
  }
  // Otherwise the time has only moved from one function to another.
  if (ratio(total(beside), total(alone)) < 1 + work.engine.global("single-run-noise")) return true;
  std::string text;
  for (const auto& [function, left] : shares_left) text += fmt::format("{} {}\n", left, function);
  if (!text.empty() && !replace_private_file(main.folder / record::alone_file, text))
    work.diagnosis.warnings.push_back(
        fmt::format("What the run on one core showed could not be kept: {}.", system_cause()));
  apply_shares(shares_left, main);
  return true;
}

void recall_run_on_one_core(Experiment& experiment) {
  if (experiment.recording.trace.is_imported) return;
  const std::string text = read_file(experiment.folder / record::alone_file, longest_alone_file).value_or("");
  std::map<std::string, double> shares_left;
  for (const std::string_view line : split(text, '\n')) {
    const double left = std::strtod(std::string(line).c_str(), nullptr);
    if (left >= least_share_left && left < 1) shares_left[std::string(trim(line.substr(line.find(' ') + 1)))] = left;
  }
  apply_shares(shares_left, experiment);
}

}  // namespace culprit::solver
