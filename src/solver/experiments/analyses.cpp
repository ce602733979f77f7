// From an experiment's recording to its analysis.

#include "analysis/analyse.hpp"
#include "base/parallel.hpp"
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
  const analysis::Settings settings = findings::settings_from(work.engine);
  experiment.analysis =
      request.job != nullptr
          ? analysis::analyse(trace, settings, *request.job, request.search.page_share)
          : analysis::analyse(trace, settings, partitions, work.lists_waits || request.export_to != nullptr,
                              request.search.page_share);
  experiment.is_analysed = true;
  if (request.job != nullptr && request.job->rank() != 0) throw Dismissed();
  if (work.lists_waits) describe_metrics(work, subject, experiment);
  for (UnkeptRun& run : work.unkept) {
    if (subject != main_experiment && run.pending->folder() == experiment.folder)
      run.measures = experiment.analysis.measures;
  }
  return true;
}

}  // namespace culprit::solver
