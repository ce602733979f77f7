#include "solver/solver.hpp"

#include <fmt/format.h>

#include "analysis/analyse.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/statistics.hpp"
#include "formats/open.hpp"
#include "record/recorder.hpp"
#include "solver/classify.hpp"

namespace culprit::solver {
namespace {

/// Below this many calls each, partitions cost more in exchanges than they save.
constexpr std::size_t calls_per_partition = 50'000;

/// What the transformations have produced so far.
struct Workspace {
  const Request& request;
  rules::Engine engine;
  formats::Recording recording;
  analysis::Analysis analysis;
  diagnosis::Diagnosis diagnosis;
};

void run_program(Workspace& work) {
  work.recording.manifest = record::record(work.request.command, work.request.plan, work.request.recording);
  ++work.diagnosis.search.runs;
}

formats::Recording open_trace(const Workspace& work) {
  const Request& request = work.request;
  if (work.diagnosis.search.runs > 0) return formats::read_recording(request.recording, work.recording.manifest);
  std::vector<Path> paths{request.recording};
  paths.insert(paths.end(), request.more_traces.begin(), request.more_traces.end());
  const formats::Source source = formats::recognise(paths);
  if (request.job != nullptr) return formats::read_trace(source, *request.job);
  return formats::read_trace(source, request.partitions, request.export_to != nullptr);
}

void read_trace(Workspace& work) {
  work.recording = open_trace(work);
  const record::Manifest& manifest = work.recording.manifest;
  diagnosis::Run& run = work.diagnosis.run;
  run.command = manifest.command;
  run.format = work.recording.format;
  run.paths = {work.request.recording};
  run.paths.insert(run.paths.end(), work.request.more_traces.begin(), work.request.more_traces.end());
  run.wall_s = to_seconds(work.recording.trace.wall);
  for (const trace::Location& location : work.recording.trace.locations) run.location_names.push_back(location.name);
  run.events = work.recording.events;
  const trace::Trace& trace = work.recording.trace;
  run.messages = trace.is_imported ? trace.messages : portion(trace.messages, trace.wall, trace.duration);
  work.diagnosis.has_dependencies = trace.has_dependencies;
  run.unmatched_messages = trace.unmatched;
  for (const auto& [name, count] : ranked(trace.progress))
    work.diagnosis.progress.push_back({name, portion(count, trace.wall, trace.duration)});
  run.complete = work.recording.trace.complete;
  if (manifest.ending == record::Ending::exited || manifest.ending == record::Ending::signalled)
    run.exit_status = manifest.exit_status;
  if (!trace.is_imported) run.sampler = manifest.plan.sampler == wire::Sampler::perf ? "perf" : "timer";
  work.diagnosis.search.data_bytes = work.recording.bytes;
}

void analyse_waits(Workspace& work) {
  std::size_t partitions = work.request.partitions;
  if (partitions == 0) {
    const auto useful = static_cast<std::size_t>(work.recording.call_records) / calls_per_partition;
    partitions = std::max<std::size_t>(std::min(useful, usable_cores()), 1);
  }
  const trace::Trace& trace = work.recording.trace;
  const analysis::Settings settings = settings_from(work.engine);
  Exchange* job = work.request.job;
  const analysis::Analysis& analysis = work.analysis =
      job != nullptr ? analysis::analyse(trace, settings, *job)
                     : analysis::analyse(trace, settings, partitions, work.request.export_to != nullptr);
  if (job != nullptr && job->rank() != 0) return;
  diagnosis::Diagnosis& diagnosis = work.diagnosis;
  diagnosis.efficiency = analysis.efficiency;
  diagnosis.phases = analysis.phases;
  diagnosis.states = analysis.states;
  diagnosis.run.ranks = static_cast<int>(analysis.measures.at("ranks"));
  diagnosis.regions = analysis.regions;
  diagnosis.waits = analysis.waits;
  diagnosis.blame = analysis.blame;
  diagnosis.critical_path = analysis.critical_path;
  diagnosis.by_location = analysis.locations;
  diagnosis.run.cores = analysis.measures.at("cores");
  diagnosis.run.busy_cores = analysis.measures.at("busy-cores");
  diagnosis.run.coverage = analysis.measures.at("coverage");
}

void classify_candidates(Workspace& work) {
  if (work.request.job == nullptr || work.request.job->rank() == 0)
    classify(work.engine, work.recording, work.analysis, work.diagnosis);
}

/// What each needs and makes is declared in knowledge/methods.clp.
constexpr std::array<std::pair<std::string_view, void (*)(Workspace&)>, 4> transformations{
    {{"record", run_program}, {"read", read_trace}, {"analyse", analyse_waits}, {"classify", classify_candidates}}};

}  // namespace

diagnosis::Diagnosis diagnose(const Request& request) {
  Workspace work{request, rules::Engine(request.knowledge)};
  work.engine.add("have", {{{"what", request.command.empty() ? "recording" : "command"}}});
  work.engine.add("goal", {{{"name", "explain-run-time"}}});
  for (std::size_t done = 0;; ++done) {
    work.engine.run();
    const std::vector<rules::Fact> tasks = work.engine.facts("task");
    if (tasks.size() <= done) break;
    const std::string name = tasks[done].text("transformation");
    const auto* found = std::ranges::find(transformations, name, [](const auto& entry) { return entry.first; });
    if (found == transformations.end())
      throw Error(fmt::format("the rules ask for '{}', which is no transformation. Install Culprit again.", name));
    if (request.progress) request.progress(name);
    found->second(work);
    work.engine.add("have", {{{"what", tasks[done].text("makes")}}});
  }
  if (work.engine.facts("achieved").empty())
    throw Error("the rules have no method that explains this run. Install Culprit again.");
  for (const rules::Fact& choice : work.engine.facts("choice")) {
    work.diagnosis.search.steps.push_back({choice.text("goal"), choice.text("method"), choice.text("rule")});
  }
  if (request.export_to)
    request.export_to({work.recording.trace, work.analysis.wait_lists, work.analysis.totals, work.diagnosis});
  return std::move(work.diagnosis);
}

}  // namespace culprit::solver
