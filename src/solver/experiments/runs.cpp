// An experiment is one recording and its analysis. This file configures it and gets the recording, by running the
// program or by reusing a run whose inputs (inputs.hpp) are unchanged. analyses.cpp analyses it, and scripts.cpp runs
// the transformations that a user's rules declare.

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "formats/recording/reader.hpp"
#include "solver/experiments/inputs.hpp"
#include "symbols/symbolizer.hpp"

namespace culprit::solver {
namespace {

/// A rule may ask for no more, since sampling would then take much of the run.
constexpr double most_samples_per_s = 10'000;
/// Shorter folds would save next to no records.
constexpr double shortest_fold_s = 0.001;
/// Longer folds would no longer say when their calls were.
constexpr double longest_fold_s = 1.0;

constexpr std::array family_names{"locks",  "handoffs", "sleeps", "io",           "lifetimes",
                                  "openmp", "mpi",      "marks",  "transactions", "allocations"};

void note_experiment(Workspace& work, const std::string& name, bool is_reused) {
  const Experiment& experiment = work.experiment(name);
  std::vector<std::string> words = experiment.command;
  for (const auto& [variable, value] : experiment.variables)
    words.insert(words.begin(), fmt::format("{}={}", variable, value));
  diagnosis::Search& search = work.diagnosis.search;
  search.experiments.push_back({name, experiment.run, shell_join(masked(words)), describe(experiment.plan), is_reused});
  search.runs += work.request.search.only_plans ? 0 : 1;
  work.set_runs_left(work.runs_left - 1);
}

/// Whether something is measured that no recording holds.
bool is_watched(const Workspace& work) { return !work.variables.empty() || !work.counter.measures().empty(); }

/// After the last run, the folder given with -o need not wait for the analysis, which the user may interrupt.
void deliver_early(Workspace& work) {
  for (const UnkeptRun& run : work.unkept) {
    const Path before = run.pending->folder();
    try {
      run.pending->deliver();
    } catch (const Error& error) {
      work.diagnosis.warnings.push_back(fmt::format("The recording is not in its place: {}", error.what()));
    }
    for (const auto& [name, experiment] : work.experiments) {
      if (experiment && experiment->folder == before) experiment->folder = run.pending->folder();
    }
  }
}

}  // namespace

PendingRun& Workspace::begin_run(const std::string& name, const std::vector<std::string>& command) {
  Path output = request.recording;
  if (!output.empty() && name != main_experiment) output /= fmt::format("run-{}", diagnosis.search.runs + 1);
  // The folder has room for one main run, and that is the latest.
  std::erase_if(unkept, [&](const UnkeptRun& run) {
    const bool is_replaced =
        !output.empty() && name == main_experiment && diagnosis.search.experiments.at(run.number).name == name;
    if (is_replaced) run.pending->discard();
    return is_replaced;
  });
  unkept.push_back({.number = diagnosis.search.experiments.size(),
                    .pending = std::make_unique<PendingRun>(command, output, request.store)});
  experiment(name).folder = unkept.back().pending->folder();
  experiment(name).run.clear();
  return *unkept.back().pending;
}

std::string describe(const wire::Plan& plan) {
  std::vector<std::string_view> left_out;
  for (unsigned i = 0; i < family_names.size(); ++i) {
    if ((plan.families >> i & 1U) == 0) left_out.emplace_back(family_names[i]);
  }
  const auto sites = std::ranges::count_if(plan.sites, [](const wire::CodeRange& site) { return site.end > 0; });
  return fmt::format(
      "{} samples a second; at each site the first {} calls and {} a second, and sums of the rest{}{}{}{}",
      plan.fast_hz, format_count(plan.burst_calls), format_count(plan.calls_per_s),
      sites > 0 ? fmt::format("; every call in {} stretches of code", sites) : "", left_out.empty() ? "" : "; no ",
      fmt::join(left_out, ", "),
      plan.only_thread > 0 ? fmt::format("; calls of thread {} only", plan.only_thread - 1) : "");
}

Ns time_of_interest(const trace::Trace& trace) {
  return portion(std::min(trace.focus_end, trace.duration) - trace.focus_begin, trace.wall, trace.duration);
}

std::optional<formats::Recording> run_trial(Workspace& work, const wire::Plan& plan, const wire::Delay& delay) {
  if (work.runs_left <= 0) return std::nullopt;
  const Experiment& main = work.main();
  const PendingRun run(main.command, {}, {});
  work.input.rewind();
  const record::Manifest manifest = record::record(main.command, plan, run.folder(), {main.variables, {}, delay});
  ++work.diagnosis.search.runs;
  work.set_runs_left(manifest.is_sound() ? work.runs_left - 1 : 0);
  if (!manifest.is_sound()) {
    work.diagnosis.warnings.push_back(
        fmt::format("A further run ended with status {}, so no more were made.", manifest.exit_status));
    return std::nullopt;
  }
  formats::Recording recording = formats::read_recording(run.folder(), manifest);
  std::tie(recording.manifest.delayed_ns, recording.manifest.delays) = std::tie(manifest.delayed_ns, manifest.delays);
  return recording;
}

bool configure(Workspace& work, const std::string& subject) {
  wire::Plan& plan = work.experiment(subject).plan;
  for (const rules::Fact& fact : work.engine.facts("plan")) {
    const auto set = [&](const char* slot, std::uint32_t& field, double most) {
      if (fact.number(slot) >= 1) field = static_cast<std::uint32_t>(std::min(fact.number(slot), most));
    };
    if (fact.text("experiment") != subject) continue;
    set("samples-per-s", plan.fast_hz, most_samples_per_s);
    if (plan.fast_hz > wire::Plan().fast_hz) plan.max_overhead = 0;
    if (fact.number("one-thread") != 0) plan.only_thread = thread_to_trace(work.main().recording.trace) + 1;
    set("burst", plan.burst_calls, 1e9);
    set("calls-per-s", plan.calls_per_s, 1e9);
    if (fact.number("fold") > 0)
      plan.fold_ns = scaled(second, std::clamp(fact.number("fold"), shortest_fold_s, longest_fold_s));
    plan.slow_hz = std::min(plan.slow_hz, plan.fast_hz);
    for (const std::string& family : fact.list("without"))
      plan.families &= ~(1U << (std::ranges::find(family_names, family) - family_names.begin()));
  }
  if (subject == main_experiment) std::ranges::copy(work.sites, plan.sites.begin());
  return true;
}

bool add_site(Workspace& work, const std::string& function) {
  for (const std::string& word : work.main().command) {
    const auto binary = symbols::Binary::open(record::find_program(word));
    if (!binary) continue;
    const symbols::Symbolizer names(binary, false);
    const auto found = names.named(function, true);
    if (found.empty() || work.sites.size() + found.size() > wire::Plan().sites.size()) continue;
    // A site is known by its return address.
    for (const auto& symbol : found) work.sites.push_back({symbol.begin + 1, symbol.end + 1});
    return true;
  }
  return false;
}

bool reuse_run(Workspace& work, const std::string& subject) {
  Experiment& experiment = work.experiment(subject);
  std::optional<store::StoredRun> run;
  const std::string fingerprint = fingerprint_of(experiment);
  if (work.runs_left > 0 && !is_watched(work) && !fingerprint.empty())
    work.consult_store([&](store::Store& store) { run = store.reuse(fingerprint, stamp_of); });
  if (!run) return false;
  std::tie(experiment.run, experiment.folder) = std::tie(run->id, run->recording);
  note_experiment(work, subject, true);
  return true;
}

bool run_program(Workspace& work, const std::string& subject) {
  if (work.runs_left <= 0) return false;
  Experiment& experiment = work.experiment(subject);
  if (work.request.search.only_plans) {
    note_experiment(work, subject, false);
    return true;
  }
  PendingRun& pending = work.begin_run(subject, experiment.command);
  work.input.rewind();
  std::map<std::string, std::string> stamps;
  stamp_arguments(experiment, stamps);
  // A file's time is that of the last scheduler tick.
  const auto started = std::filesystem::file_time_type::clock::now() - std::chrono::milliseconds(10);
  record::Extras extras{.variables = experiment.variables,
                        .clients = work.request.search.clients,
                        .timed_function = work.request.search.latency};
  if (is_watched(work) && subject == main_experiment) {
    extras.watch = [&](pid_t id, Ns time, wire::Rows& rows) {
      if (!work.variables.empty()) work.variables.sample(id, time);
      work.counter.watch(id, time);
      std::ranges::copy(std::exchange(work.counter.requests, {}), std::back_inserter(rows.requests));
    };
  }
  try {
    experiment.manifest = record::record(experiment.command, experiment.plan, experiment.folder, extras);
  } catch (const Error&) {
    pending.discard();
    throw;
  }
  work.counter.stop();
  const record::Manifest& manifest = *experiment.manifest;
  if (!work.request.recording.empty() && (work.runs_left == 1 || !manifest.is_sound())) deliver_early(work);
  experiment.recording = formats::read_recording(experiment.folder, manifest);
  note_experiment(work, subject, false);
  const bool is_sound = manifest.is_sound();
  if (!is_sound) work.set_runs_left(0);
  if (!work.request.recording.empty() || work.request.store.empty()) return true;
  store::Provenance provenance = provenance_of(experiment, stamps, started);
  provenance.experiment = subject;
  if (is_sound && experiment.recording.trace.complete) provenance.fingerprint = fingerprint_of(experiment);
  pending.set_provenance(provenance);
  return true;
}

/// When no more runs are allowed, the latest one becomes the main one.
bool adopt_run(Workspace& work, const std::string& subject) {
  const std::vector<diagnosis::Experiment>& done = work.diagnosis.search.experiments;
  if (done.empty() || subject != main_experiment) return false;
  work.experiments[subject] = std::exchange(work.experiments[done.back().name], nullptr);
  work.experiments.erase(done.back().name);
  return work.main().is_analysed;
}

}  // namespace culprit::solver
