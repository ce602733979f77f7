#include <fmt/format.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/common.hpp"
#include "cluster/job.hpp"
#include "record/job.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "solver/solver.hpp"

namespace culprit::cli {
namespace {

using diagnosis::Diagnosis;

void check_input(const Arguments& arguments) {
  if (!arguments.words.empty() && !arguments.command.empty()) {
    throw Error(fmt::format(
        "'{}' is not one recording. Give a recording, or '--' and then a program, as in 'culprit diagnose -- ./app'.",
        shell_join(arguments.words)));
  }
  if (arguments.is_distributed && !arguments.command.empty())
    throw Error("--distributed is for a trace that exists. Record first, with 'culprit record -o DIR -- PROGRAM'.");
  if (!arguments.command.empty() && record::own_rank()) refuse_inside_job(arguments);
  if (!arguments.command.empty()) return;
  if (arguments.words.empty())
    throw Error(
        "nothing to diagnose. Give a recording, or '--' and then a program, as in 'culprit diagnose -- ./app'.");
  if (!(arguments.output + arguments.delay + arguments.duration + arguments.max_size).empty()) {
    throw Error(
        fmt::format("{} is already recorded, so -o, --delay, --for and --max-size do not apply. Leave them out.",
                    arguments.words.front()));
  }
}

/// A line that says what is going on, on a terminal only, and never while the program has it.
class Progress {
 public:
  Progress() = default;
  ~Progress() { show(""); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(const std::string& text) {
    if (isatty(STDERR_FILENO) == 0 || text == shown_) return;
    const std::string back(shown_.size(), '\b');
    write_all(STDERR_FILENO, back + std::string(shown_.size(), ' ') + back + text);
    shown_ = text;
  }

 private:
  std::string shown_;
};

diagnosis::Gate judge(const Diagnosis& diagnosis, double limit) {
  const diagnosis::Run& run = diagnosis.run;
  const double share = diagnosis.findings.empty() ? 0 : diagnosis.findings.front().gain_s / run.wall_s;
  if (run.exit_status.value_or(0) != 0)
    return {false, fmt::format("the program failed with status {}.", run.exit_status.value_or(0))};
  if (share > limit)
    return {false,
            fmt::format("finding 1 would save {}, which is above {}.", format_share(share), format_share(limit))};
  if (!run.complete) return {false, "the run is incomplete."};
  if (!diagnosis.conclusive) return {false, "the run is inconclusive; see the warnings."};
  return {true, fmt::format("no finding would save more than {}.", format_share(limit))};
}

/// The diagnosis is worth having even if the store cannot take it.
void keep(const Target& target, Diagnosis& diagnosis) {
  diagnosis::Run& run = diagnosis.run;
  run.id = target.id;
  // A stored run has one path.
  if (!target.more.empty()) return;
  try {
    store::Store store(store::Store::default_folder());
    const std::string command = shell_join(run.title());
    if (run.id.empty()) {
      const auto known = store.find(target.recording);
      run.id = known && known->command == command ? known->id : store.add(command, target.recording).id;
    }
    store.set_outcome(run.id, run.wall_s, run.exit_status);
    store.set_findings(run.id, diagnosis.findings);
  } catch (const Error& error) {
    diagnosis.warnings.push_back(fmt::format("The result was not stored: {}", printable(error.what())));
  }
}

Diagnosis solve(const Arguments& arguments, const wire::Plan& plan, const Target& target, Exchange* job) {
  Progress progress;
  bool has_run = arguments.command.empty();
  solver::Request request{arguments.command, plan, target.recording, arguments.partitions};
  request.more_traces = target.more;
  request.job = job;
  request.progress = [&](const std::string& transformation) {
    has_run |= transformation != "record";
    if (has_run) progress.show("Culprit is analysing the run...");
  };
  try {
    return solver::diagnose(request);
  } catch (const Error&) {
    if (!has_run) discard_recording(target);
    throw;
  }
}

/// How many of the job's ranks are on this machine.
std::size_t count_neighbours(Exchange& job) {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return std::ranges::count(job.swap(std::vector<std::string>(job.size(), name.data())), name.data());
}

int diagnose_in(const Arguments& arguments, Exchange* job) {
  check_input(arguments);
  apply_memory_limit(arguments, job == nullptr ? 1 : count_neighbours(*job));
  const bool speaks = job == nullptr || job->rank() == 0;
  const bool runs_program = !arguments.command.empty();
  const wire::Plan plan = plan_from(arguments);
  const double limit = arguments.fail_above.empty() ? 1 : parse_share(arguments.fail_above, "--fail-above");
  const JsonOutput json(speaks ? arguments.json : "");
  const Target target = runs_program ? prepare_recording(arguments) : find_recording(arguments.words);

  Diagnosis diagnosis = solve(arguments, plan, target, job);
  if (!speaks) return 0;
  keep(target, diagnosis);
  if (!arguments.fail_above.empty()) diagnosis.gate = judge(diagnosis, limit);
  const std::string data = json.is_wanted() ? report::to_json(diagnosis) : "";
  if (runs_program) {
    write_all(STDERR_FILENO, "\n" + report::text_report(diagnosis, report::style_for(STDERR_FILENO)));
    json.write(data);
    if (const int status = diagnosis.run.exit_status.value_or(0); status != 0) return status;
  } else {
    json.print(report::text_report(diagnosis, report::style_for(STDOUT_FILENO)), data);
  }
  return diagnosis.gate && !diagnosis.gate->passed ? 1 : 0;
}

}  // namespace

int diagnose(const Arguments& arguments) {
  if (!arguments.is_distributed) return diagnose_in(arguments, nullptr);
  int status = 0;
  cluster::run_as_rank([&](Exchange& job) {
    if (job.size() == 1 && record::own_rank())
      throw Error(
          "--distributed: MPI started this process alone, although it is one of many. Set CULPRIT_MPI to the "
          "launcher's MPI, openmpi or mpich.");
    status = diagnose_in(arguments, &job);
  });
  return status;
}

}  // namespace culprit::cli
