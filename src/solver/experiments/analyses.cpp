// From an experiment's recording to its analysis.

#include <fmt/format.h>
#include <set>
#include "analysis/analyse.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "formats/open.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

/// Below this many calls each, partitions cost more in exchanges than they save.
constexpr std::size_t calls_per_partition = 50'000;

/// Tells the rules how much of the time each metric has.
void describe_metrics(Workspace& work, const std::string& name, Experiment& experiment) {
  for (unsigned i = 0; i < analysis::metric_names.size(); ++i) {
    Ns time = 0;
    for (const Ns part : experiment.cost_table().series(1U << i, {})) time += part;
    work.engine.add("metric", {{{"experiment", name},
                                {"name", analysis::metric_names[i]},
                                {"share", ratio(time, experiment.recording.trace.duration)}}});
  }
}

void set_clients_apart(Workspace& work, Experiment& experiment) {
  std::set<std::string> names(work.request.search.clients.begin(), work.request.search.clients.end());
  names.insert(experiment.recording.manifest.clients.begin(), experiment.recording.manifest.clients.end());
  trace::Trace& trace = experiment.recording.trace;
  std::set<std::string> known;
  for (trace::Process& process : trace.processes) {
    known.insert(process.name);
    process.is_set_apart = names.contains(process.name);
    for (const std::string& alias : process.aliases) {
      known.insert(alias);
      process.is_set_apart |= names.contains(alias);
    }
  }
  // What a client starts is a part of it.
  for (const trace::Location& location : trace.locations) {
    if (location.creator)
      trace.processes[location.process].is_set_apart |= trace.process_of(location.creator).is_set_apart;
  }
  const bool are_all =
      std::ranges::all_of(trace.locations, [&](auto& one) { return trace.processes[one.process].is_set_apart; });
  for (trace::Process& process : trace.processes) process.is_set_apart &= !are_all;
  for (const std::string& name : names) {
    if (known.contains(name) && !are_all) continue;
    experiment.recording.warnings.push_back(
        {"client", fmt::format("--client {}: {} has that name, so none is set apart. The names are {}.",
                               printable(name), are_all ? "the process that starts all others" : "no process",
                               printable(fmt::to_string(fmt::join(known, ", "))))});
  }
}

void check_timed_function(const SearchOptions& search, const Experiment& experiment) {
  if (search.latency.empty() || search.latency == experiment.recording.manifest.timed_function) return;
  throw Error(fmt::format(
      "{} has no times of the calls of {}. Run the program again, with 'culprit diagnose --latency {} -- PROGRAM'.",
      experiment.folder.string(), search.latency, search.latency));
}

}  // namespace

bool list_waits(Workspace& work, const std::string& /*subject*/) { return work.lists_waits = true; }

bool read_trace(Workspace& work, const std::string& subject) {
  const Request& request = work.request;
  Experiment& experiment = work.experiment(subject);
  if (!experiment.manifest) {
    std::vector<Path> paths{experiment.folder};
    paths.insert(paths.end(), request.more_traces.begin(), request.more_traces.end());
    const formats::Source source = formats::recognise(paths);
    experiment.recording = request.job != nullptr
                               ? formats::read_trace(source, *request.job)
                               : formats::read_trace(source, request.partitions, request.export_to != nullptr);
  }
  diagnosis::Search& search = work.diagnosis.search;
  search.data_bytes += experiment.recording.bytes;
  if (!search.experiments.empty()) search.experiments.back().bytes = experiment.recording.bytes;
  return true;
}

bool analyse_waits(Workspace& work, const std::string& subject) {
  const Request& request = work.request;
  Experiment& experiment = work.experiment(subject);
  const trace::Trace& trace = experiment.recording.trace;
  const auto useful = static_cast<std::size_t>(experiment.recording.call_records) / calls_per_partition;
  const std::size_t partitions =
      request.partitions > 0 ? request.partitions : std::clamp<std::size_t>(useful, 1, usable_cores());
  analysis::Settings settings = findings::settings_from(work.engine);
  if (!trace.requests.empty()) settings.least_cost = work.engine.global("least-tail-cost");
  set_clients_apart(work, experiment);
  if (request.command.empty() && request.process == 0) check_timed_function(request.search, experiment);
  experiment.analysis =
      request.job != nullptr
          ? analysis::analyse(trace, settings, *request.job, request.search.page_share)
          : analysis::analyse(trace, settings, partitions,
                              work.lists_waits || request.export_to != nullptr || !trace.requests.empty(),
                              request.search.page_share);
  experiment.is_analysed = true;
  if (request.job != nullptr && request.job->rank() != 0) throw Dismissed();
  if (!experiment.manifest) recall_run_on_one_core(experiment);
  if (work.lists_waits) describe_metrics(work, subject, experiment);
  for (UnkeptRun& run : work.unkept) {
    if (subject != main_experiment && run.pending->folder() == experiment.folder)
      run.measures = experiment.analysis.measures;
  }
  return true;
}

}  // namespace culprit::solver
