#include "formats/recording/reader.hpp"

#include <fmt/format.h>

#include "base/progress.hpp"
#include "base/text.hpp"
#include "formats/recording/import.hpp"
#include "formats/recording/languages/languages.hpp"
#include "formats/recording/mpi/causality.hpp"
#include "formats/recording/sieve.hpp"
#include "formats/recording/waits/sources.hpp"
#include "record/job.hpp"
#include "wire/mpi_functions.hpp"

namespace culprit::formats {
namespace {

/// Less than this is within what a message takes, and changes no result.
constexpr Ns notable_delay = 100 * microsecond;

/// The survey's windows, less what the launchers' thinning and their rests have left out of those.
Clock clock_of(const Run& run) {
  const record::Manifest& manifest = run.manifest;
  const Ns begin = manifest.begin_ns;
  const Ns end = run.detail_end_ns;
  Coverage windows;
  for (const Window& window : run.chosen) {
    // The survey's own ends are only near the run's.
    const Ns from = windows.empty() ? begin : window.from;
    const Ns until = &window == &run.chosen.back() ? end : std::min(window.from + window.stands_for, end);
    const bool is_whole = window.stands_for == window.to - window.from;
    const Ns to = is_whole ? until : std::min(window.to, until);
    if (from < to) windows.push_back({from, to, until - from, std::clamp(window.sampled_until, to, until)});
  }
  if (windows.empty()) windows.push_back(make_window(begin, end, end));
  return {thin_out(std::move(windows), manifest, run.rows.cadences), begin, end};
}

bool lacks_calls(const Run& run, const Clock& clock) {
  return clock.has_gaps() || run.manifest.plan.delay_ns > 0 || run.lost_records > 0;
}

mpi::Traffic match_messages(Run& run, const mpi::Job& job) {
  const Clock clock = clock_of(run);
  mpi::Stretches stretches;
  if (lacks_calls(run, clock)) stretches = [&](Ns time) { return static_cast<std::int64_t>(clock.stretch_of(time)); };
  if (clock.has_gaps()) {
    Sieve sieve(clock);
    sieve.sift(run.rows, run.messages);
    sieve.finish(run.rows);
  }
  mpi::Traffic traffic = mpi::match_traffic(job, run.messages, stretches);
  if (run.hosts.size() < 2) return traffic;
  const mpi::HostOf host_of = [&](std::uint32_t process) { return run.host_of(process); };
  correct_clocks(run, fit_clocks(mpi::guess_offsets(run.hosts.size(), run.messages, host_of),
                                 mpi::find_precedences(traffic, run.messages, host_of)));
  if (const Ns delay = mpi::restore_causality(traffic, run.messages); delay > notable_delay) {
    run.warnings.push_back({"clocks-moved", fmt::format("The hosts' clocks did not drift evenly, so some receives were "
                                                        "moved by up to {} to follow their sends. Waits "
                                                        "shorter than that are unsure.",
                                                        format_seconds(to_seconds(delay)))});
  }
  return traffic;
}

/// The command that gives each rank a launcher of its own.
std::string command_for_hosts(const Import& import) {
  std::vector<std::string> words = import.manifest.command;
  const auto is_program = [&](const std::string& word) {
    return std::ranges::any_of(import.trace.processes, [&](const trace::Process& process) {
      return process.rank >= 0 && process.name == base_name(word);
    });
  };
  const auto program = std::ranges::find_if(words, is_program);
  const bool is_launched = !words.empty() && record::is_job_launcher(base_name(words.front()));
  if (program == words.end() || !is_launched || std::ranges::count(words, ":") > 0)
    return fmt::format("{} -n N culprit record -o DIR -- PROGRAM", is_launched ? base_name(words.front()) : "mpirun");
  words.insert(program, {"culprit", "record", "-o", "DIR", "--"});
  return shell_join(words);
}

void warn_of_ranks(const Import& import, std::vector<diagnosis::Warning>& warnings) {
  const mpi::Job& job = import.job;
  std::int64_t all = 0;
  for (const mpi::GroupId world : job.worlds) all += job.groups[world].sizes[0];
  const std::int64_t missing = all - std::ssize(job.ranks);
  const std::string remedy = fmt::format(
      "Record every host into a shared folder with '{}', then run 'culprit diagnose DIR'.", command_for_hosts(import));
  const auto& definitions = import.rows.definitions;
  if (std::ranges::count(definitions, wire::Definition::unknown_library, &wire::DefinitionRow::what) > 0) {
    warnings.push_back(
        {"mpi-unrecorded",
         "This Culprit has no shim for the program's MPI library, so its calls were not recorded. Build one with "
         "'culprit doctor --build-mpi mpicc', naming the mpicc that built the program.",
         diagnosis::Warning::whole_run});
  } else if (missing > 0 && import.run.parts > 1) {
    warnings.push_back(
        {"ranks-unrecorded",
         fmt::format("{} of {} ranks were not recorded, so waits for them have no cause. Put 'culprit record' before "
                     "every program, with a folder that all hosts share.",
                     missing, all),
         diagnosis::Warning::whole_run});
  } else if (missing > 0) {
    warnings.push_back(
        {"ranks-unrecorded",
         fmt::format(
             "{} of {} ranks were not recorded, as happens when they run on other hosts, so waits for them have "
             "no cause. {}",
             missing, all, remedy),
         diagnosis::Warning::whole_run});
  } else if (has_launcher_without_tasks(import.trace) && import.manifest.exit_status == 0) {
    warnings.push_back({"ranks-unrecorded",
                        "The job's ranks were not recorded, as happens when they run on other hosts. " + remedy,
                        diagnosis::Warning::whole_run});
  }
  const mpi::Traffic& traffic = import.traffic;
  import.trace.unmatched = traffic.unmatched_sends + traffic.unmatched_receives;
  if (import.trace.unmatched == 0 || missing > 0 || lacks_calls(import.run, import.clock) || !import.trace.complete)
    return;
  warnings.push_back(
      {"unmatched-messages",
       fmt::format("Unmatched messages: {} sent and never received, {} received with no recorded send. Waits for those "
                   "have no cause.",
                   format_count(traffic.unmatched_sends), format_count(traffic.unmatched_receives)),
       traffic.unmatched_receives > 0 ? diagnosis::Warning::whole_run : 0});
}

void count_events(Import& import, Recording& recording) {
  const wire::Rows& rows = import.rows;
  for (const wire::TotalRow& row : rows.totals) {
    const bool is_call = row.op != wire::Op::none || row.function >= 0;
    const trace::StackId stack = import.stack(row.stack);
    if (!is_call && import.is_ours(row.stack)) continue;
    import.trace.totals.push_back({row.function >= 0 ? import.stack_in(stack, wire::mpi_names[row.function]) : stack,
                                   is_call ? row.count : 0, row.sum_ns});
    recording.events += row.count;
  }
  if (rows.totals.empty()) {
    for (const wire::CallRow& call : rows.calls) recording.events += call.count;
    for (const wire::MessageRow& row : import.run.messages) recording.events += mpi::continues(row) ? 0 : 1;
    recording.events += std::ssize(rows.samples);
  }
  for (const wire::ModuleRow& module : rows.modules) recording.modules.push_back(module.path);
  recording.call_records = std::ssize(rows.calls);
  recording.message_records = std::ssize(import.run.messages);
  recording.samples = std::ssize(rows.samples);
}

Recording build(Run run, bool lists_messages) {
  show_progress("linking the calls", 0);
  const mpi::Job job(run.rows.definitions);
  const mpi::Traffic traffic = match_messages(run, job);
  Recording recording{run.manifest, {}, run.warnings, run.bytes};
  trace::Trace& trace = recording.trace;

  Import import{run, job, traffic, clock_of(run), trace};
  trace.duration = import.clock(run.detail_end_ns);
  trace.wall = run.end_ns - run.manifest.begin_ns;
  trace.detailed = import.clock.detailed();
  trace.has_gaps = import.clock.has_gaps();
  trace.stride = import.clock.stride();
  trace.rests = run.rests;
  recording.lost_records = run.lost_records;
  trace.complete =
      run.is_whole && std::ranges::all_of(job.ranks, [](const auto& rank) { return rank.second.has_finalized; });
  for (const trace::Host& host : run.hosts) trace.hosts.add(host);
  import_code(import);
  trace.kernel = import.stack_in({}, "(kernel)");
  import_locations(import);
  mpi::mark_ranks(import);
  trace.messages = run.sends.value_or(portion(traffic.sends, trace.wall, trace.duration));
  import_samples(import);
  languages::mark_helpers(import);
  import_usage(import);
  adopt_tasks(import);
  show_progress("linking the calls", 0.5);
  import_calls(import);
  import_marks(import);
  import_requests(import);
  import_accesses(import);
  recognise_process_locks(trace, import.calls);
  languages::Meanings meanings(import);
  recognise_locks(trace, import.calls, [&](trace::StackId stack) { return meanings.of(stack).is_handoff; });
  languages::recognise_interpreter_locks(import);
  languages::recognise_parking(import, meanings);
  languages::enlist_workers(import, meanings);
  languages::bypass_helpers(import);
  languages::warn_of_unread_python(import, recording.warnings);
  recognise_polling(trace, import.calls);
  recognise_polling_for_work(trace, import.calls);
  recognise_lost_signals(trace, import.calls);
  recognise_listeners(trace, import.calls);
  recognise_slow_deliveries(trace, import.calls);
  recognise_delayed_replies(trace, import.calls);
  recognise_throttling(trace, import.calls);
  restore_folded_notifies(trace, import.calls);
  count_events(import, recording);
  warn_of_ranks(import, recording.warnings);
  mpi::import_messages(import, lists_messages);
  mpi::select_ranks(import);
  link_handoffs(trace, import.calls);
  std::ranges::sort(trace.requests, {}, [](const trace::Request& one) { return std::pair(one.location, one.begin); });
  for (const trace::LocationId id : trace.locations.ids()) {
    trace.timelines[id].calls = trace::Calls(std::exchange(import.calls[id], {}));
    trace.locations[id].runs_openmp = trace.timelines[id].calls.has(trace::Paradigm::openmp);
  }
  for (diagnosis::Warning& warning : recording.warnings) warning.text = printable(warning.text);
  return recording;
}

Run read_alone(const Path& folder, record::Manifest manifest, bool wants_all) {
  Survey survey;
  survey.add(folder, manifest);
  return read_part(folder, std::move(manifest), survey, survey.choose(wants_all));
}

}  // namespace

Recording read_recording(const Path& folder, bool lists_messages) {
  const std::vector<Path> parts = list_parts(folder);
  return build(parts.empty() ? read_alone(folder, record::read_manifest(folder), lists_messages)
                             : join_parts(parts, lists_messages),
               lists_messages);
}

Recording read_recording(const Path& folder, record::Manifest known) {
  const bool wants_all = known.plan.max_overhead <= 0;
  return build(read_alone(folder, std::move(known), wants_all), false);
}

}  // namespace culprit::formats
