#include <fmt/format.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/common.hpp"
#include "cluster/job.hpp"
#include "record/job.hpp"
#include "record/machine.hpp"
#include "report/json.hpp"
#include "report/search.hpp"
#include "report/text.hpp"
#include "report/words.hpp"
#include "solver/solver.hpp"

namespace culprit::cli {
namespace {

using diagnosis::Diagnosis;

/// The exit status when an attached program dies. It differs from that of a failed gate.
constexpr int status_after_death = 2;

void check_input(const Arguments& arguments) {
  if (arguments.only_plans && !arguments.html.empty())
    throw Error("--plan runs nothing, so --html would have nothing to show. Leave one of them out.");
  if (arguments.process != 0) {
    if (!arguments.words.empty() || !arguments.command.empty() || arguments.is_distributed || arguments.only_plans ||
        arguments.verifies)
      throw Error(
          "--pid takes no recording or command, and has no --distributed, --plan or --verify. Leave those out.");
    return;
  }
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
  if (!arguments.progress.empty())
    throw Error("--progress counts calls while the program runs. Give --pid, or a program after '--'.");
  if (!(arguments.output + arguments.delay + arguments.duration + arguments.max_size).empty()) {
    throw Error(
        fmt::format("{} is already recorded, so -o, --delay, --for and --max-size do not apply. Leave them out.",
                    arguments.words.front()));
  }
}

diagnosis::Gate judge(const Diagnosis& diagnosis, double limit) {
  const diagnosis::Run& run = diagnosis.run;
  // With a latency, that is what a fix saves of.
  const diagnosis::Finding first = diagnosis.findings.empty() ? diagnosis::Finding() : diagnosis.findings.front();
  const double share =
      diagnosis.latency ? first.p99_gain_s.value_or(0) / diagnosis.latency->p99_s : first.gain_s / run.judged_s;
  if (!run.death.empty()) return {false, "the program died while Culprit was attached."};
  if (diagnosis.verdict == "hung") return {false, "the program hung."};
  if (run.exit_status.value_or(0) != 0)
    return {false, fmt::format("the program failed with status {}.", run.exit_status.value_or(0))};
  if (share > limit)
    return {false,
            fmt::format("finding 1 would save {}, which is above {}.", format_share(share), format_share(limit))};
  if (!run.complete) return {false, "the run is incomplete."};
  const bool can_pass = diagnosis.verdict == "clear" || diagnosis.verdict == "losses";
  const auto is_unexplained = [](const diagnosis::Dismissal& one) { return one.is_notable && !one.is_explained; };
  if (const auto loss = std::ranges::find_if(diagnosis.dismissed, is_unexplained); loss != diagnosis.dismissed.end())
    return {false, fmt::format("the run is inconclusive, since a loss of {} is unexplained.",
                               format_share(loss->seconds / run.judged_s))};
  if (!can_pass || !diagnosis.conclusive || (diagnosis.perturbation && diagnosis.perturbation->is_disturbed))
    return {false, "the run is inconclusive; see the warnings."};
  return {true, fmt::format("no finding would save more than {}.", format_share(limit))};
}

solver::SearchOptions search_options_from(const Arguments& arguments) {
  solver::SearchOptions search{arguments.methodology,
                               arguments.requirements,
                               {arguments.knowledge.begin(), arguments.knowledge.end()},
                               arguments.max_runs};
  if (arguments.command.empty() && !(arguments.parameter + arguments.serial).empty())
    throw Error("--param and --serial need a program to run. Put it after '--'.");
  if (arguments.is_distributed && (arguments.is_interactive || arguments.only_plans))
    throw Error("--distributed has no experiments to plan or to ask about. Leave out --plan and --interactive.");
  if (!arguments.parameter.empty()) std::tie(search.parameter, search.values) = read_parameter(arguments.parameter);
  search.serial_command = shell_split(arguments.serial);
  std::tie(search.views, search.only_plans, search.is_interactive, search.may_reuse) =
      std::tuple(arguments.views, arguments.only_plans, arguments.is_interactive, !arguments.is_fresh);
  std::tie(search.patterns, search.hypotheses, search.suspects) =
      std::tie(arguments.patterns, arguments.hypotheses, arguments.suspects);
  std::tie(search.progress, search.latency, search.clients) =
      std::tie(arguments.progress, arguments.latency, arguments.clients);
  search.may_probe = arguments.may_probe;
  search.tries = arguments.tries;
  search.page_share = arguments.html.empty() ? 0 : 1;
  search.verifies = arguments.verifies || !arguments.suspects.empty();
  if (!arguments.max_overhead.empty()) search.max_overhead = parse_share(arguments.max_overhead, "--max-overhead");
  return search;
}

Diagnosis solve(const Arguments& arguments, Exchange* job) {
  solver::Request request{.command = arguments.command,
                          .plan = plan_from(arguments),
                          .partitions = arguments.partitions,
                          .job = job,
                          .search = search_options_from(arguments),
                          .process = arguments.process};
  // What a delay would do can be predicted only from a whole run.
  if (request.search.verifies && arguments.max_overhead.empty()) request.plan.max_overhead = 0;
  Target target;
  if (!arguments.words.empty()) target = find_recording(arguments.words);
  if (arguments.words.empty() && !arguments.output.empty() && !arguments.only_plans)
    target = prepare_recording(arguments);
  std::tie(request.recording, request.run_id, request.more_traces) = std::tie(target.recording, target.id, target.more);
  // A stored run has one path.
  if (target.more.empty() && (job == nullptr || job->rank() == 0)) request.store = store::Store::default_folder();
  return solver::diagnose(request);
}

void keep_claims(const Arguments& arguments, const Diagnosis& diagnosis) {
  const std::vector<diagnosis::Experiment>& experiments = diagnosis.search.experiments;
  const auto main = std::ranges::find(experiments, diagnosis.run.id, &diagnosis::Experiment::run);
  const std::string measures = main != experiments.end() ? main->measures
                               : experiments.empty()     ? "that of the trace"
                                                         : experiments.back().measures;
  const auto keep = [&](const char* kind, const std::string& statement, const std::string& verdict,
                        const std::string& estimate) {
    keep_claim(arguments, {.kind = kind,
                           .statement = statement,
                           .verdict = verdict,
                           .estimate = estimate,
                           .instrumentation = measures,
                           .run = diagnosis.run.id});
  };
  const auto keep_cause = [&](const std::string& function, const diagnosis::Verification& one) {
    keep("cause", function + " holds the run up", one.verdict,
         one.measured_s
             ? fmt::format("slowed by {:.3g} s, for {:.3g} s predicted", *one.measured_s, one.predicted_s.value_or(0))
             : "");
  };
  for (const diagnosis::Claim& claim : diagnosis.claims)
    keep("weak", claim.statement, claim.verdict,
         claim.values.empty()
             ? ""
             : fmt::format("{} = {}", claim.values.front().first, report::format_number(claim.values.front().second)));
  for (const auto& [function, verification] : diagnosis.suspects) keep_cause(function, verification);
  for (const diagnosis::Finding& finding : diagnosis.findings) {
    if (finding.verified) keep_cause(finding.cause.function, *finding.verified);
  }
}

/// How many of the job's ranks are on this machine.
std::size_t count_neighbours(Exchange& job) {
  const std::string name = record::host_name();
  return std::ranges::count(job.trade(std::vector<std::string>(job.size(), name)), name);
}

int diagnose_in(const Arguments& arguments, Exchange* job) {
  check_input(arguments);
  apply_memory_limit(arguments, job == nullptr ? 1 : count_neighbours(*job));
  const bool speaks = job == nullptr || job->rank() == 0;
  const bool runs_program = !arguments.command.empty();
  const double limit = arguments.fail_above.empty() ? 1 : parse_share(arguments.fail_above, "--fail-above");
  const Outputs outputs(speaks ? arguments.json : "", speaks ? arguments.html : "");
  Diagnosis diagnosis = solve(arguments, job);
  if (!speaks) return 0;
  if (arguments.only_plans) {
    outputs.print(report::plan_report(diagnosis.search, report::style_for(STDOUT_FILENO)),
                  report::to_json(diagnosis.search));
    return 0;
  }
  if (!arguments.max_overhead.empty() && !diagnosis.perturbation && arguments.process == 0 &&
      diagnosis.run.overhead > parse_share(arguments.max_overhead, "--max-overhead"))
    diagnosis.warnings.emplace_back(
        "The overhead is above --max-overhead, although Culprit measured less to meet it. With --max-runs 8, it tries "
        "lighter plans.");
  if (!arguments.fail_above.empty()) diagnosis.gate = judge(diagnosis, limit);
  keep_claims(arguments, diagnosis);
  outputs.present(diagnosis, runs_program);
  if (const int status = diagnosis.run.exit_status.value_or(0); runs_program && status != 0) return status;
  if (!diagnosis.run.death.empty()) return status_after_death;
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
