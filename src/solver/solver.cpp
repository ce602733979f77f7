#include "solver/solver.hpp"

#include <fmt/format.h>

#include "analysis/analyse.hpp"
#include "base/error.hpp"
#include "base/statistics.hpp"
#include "record/machine.hpp"
#include "record/recorder.hpp"
#include "solver/classify.hpp"

namespace culprit::solver {
namespace {

/// Below this many calls each, partitions cost more in exchanges than they save. Messages do not count, since a chain
/// of them can take an exchange for each.
constexpr std::size_t calls_per_partition = 500'000;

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

void read_trace(Workspace& work) {
  const Path& folder = work.request.recording;
  work.recording = work.diagnosis.search.runs > 0 ? formats::read_recording(folder, work.recording.manifest)
                                                  : formats::read_recording(folder);
  const record::Manifest& manifest = work.recording.manifest;
  diagnosis::Run& run = work.diagnosis.run;
  run.command = manifest.command;
  run.recording = work.request.recording;
  run.wall_s = to_seconds(work.recording.trace.wall);
  for (const trace::Location& location : work.recording.trace.locations) run.location_names.push_back(location.name);
  run.events = work.recording.events;
  const trace::Trace& trace = work.recording.trace;
  run.messages = portion(trace.messages, trace.wall, trace.duration);
  run.unmatched_messages = trace.unmatched;
  for (const auto& [name, count] : ranked(trace.progress))
    work.diagnosis.progress.push_back({name, portion(count, trace.wall, trace.duration)});
  run.complete = work.recording.trace.complete;
  if (manifest.ending == record::Ending::exited || manifest.ending == record::Ending::signalled)
    run.exit_status = manifest.exit_status;
  run.sampler = manifest.plan.sampler == wire::Sampler::perf ? "perf" : "timer";
  work.diagnosis.search.data_bytes = work.recording.bytes;
}

void analyse_waits(Workspace& work) {
  std::size_t partitions = work.request.partitions;
  if (partitions == 0) {
    const auto useful = static_cast<std::size_t>(work.recording.call_records) / calls_per_partition;
    partitions = std::max<std::size_t>(std::min(useful, record::allowed_cores(0).size()), 1);
  }
  const analysis::Analysis& analysis = work.analysis =
      analysis::analyse(work.recording.trace, settings_from(work.engine), partitions);
  diagnosis::Diagnosis& diagnosis = work.diagnosis;
  diagnosis.efficiency = analysis.efficiency;
  diagnosis.phases = analysis.phases;
  diagnosis.states = analysis.states;
  diagnosis.run.ranks = static_cast<int>(analysis.measures.at("ranks"));
  diagnosis.regions = analysis.regions;
  diagnosis.waits = analysis.waits;
  diagnosis.blame = analysis.blame;
  diagnosis.critical_path = analysis.critical_path;
  diagnosis.run.cores = analysis.measures.at("cores");
  diagnosis.run.busy_cores = analysis.measures.at("busy-cores");
  diagnosis.run.coverage = analysis.measures.at("coverage");
}

void classify_candidates(Workspace& work) { classify(work.engine, work.recording, work.analysis, work.diagnosis); }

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
  return std::move(work.diagnosis);
}

}  // namespace culprit::solver
