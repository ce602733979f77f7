#include "report/text.hpp"

#include <fmt/format.h>

#include <ranges>

#include "base/sort.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "report/core_time.hpp"
#include "report/devices.hpp"
#include "report/next_steps.hpp"
#include "report/pattern.hpp"
#include "report/table.hpp"
#include "report/words.hpp"

namespace culprit::report {
namespace {

using diagnosis::Diagnosis;

constexpr std::size_t findings_in_full = 2;
constexpr std::size_t findings_listed = 5;
constexpr std::size_t stuck_waits_listed = 8;
constexpr std::size_t regions_listed = 10;
constexpr std::size_t longest_title = 60;
constexpr std::string_view indent = "   ";

std::string name_run(const diagnosis::Run& run) {
  return (run.command.empty() ? "The run in " : "") + abridge_command(run.title(), longest_title);
}

/// The warnings also hold the sentences of a hang and of an unexplained loss, for those who read only them.
bool is_said_elsewhere(const Diagnosis& diagnosis, const std::string& warning) {
  const auto says_it = [&](const diagnosis::Dismissal& one) { return one.is_notable && warning.starts_with(one.what); };
  if (std::ranges::any_of(diagnosis.dismissed, says_it)) return true;
  return diagnosis.hang && (warning.starts_with(diagnosis.hang->summary) ||
                            std::ranges::count(diagnosis.hang->waits, warning, &diagnosis::StuckWait::text) > 0);
}

/// The account of the cores' time has these two, and a second share of another whole would seem to contradict it.
bool is_in_core_time(const diagnosis::Dismissal& loss) {
  return loss.what == "Culprit measures" || loss.what == "Other programs have the cores";
}

/// Gains overlap if together they fall short of their sum by this share of the run, which is beyond any rounding.
constexpr double least_overlap = 0.02;

std::string describe_combined_gain(const Diagnosis& diagnosis, double combined_s) {
  if (diagnosis.findings.size() < 2) return "";
  double sum_s = 0;
  for (const diagnosis::Finding& finding : diagnosis.findings) sum_s += finding.gain_s;
  const bool overlap = sum_s - combined_s > least_overlap * diagnosis.run.wall_s;
  return fmt::format(" Together the {} fixes would save {}.{}", diagnosis.findings.size(),
                     format_share(combined_s / diagnosis.run.wall_s),
                     overlap ? " They overlap, so their gains do not add up." : "");
}

void write_verdict(Page& page, const Diagnosis& diagnosis) {
  const diagnosis::Run& run = diagnosis.run;
  const bool is_whole = run.complete && !run.is_window;
  std::string text =
      fmt::format("{} {} {}.", name_run(run), is_whole ? "took" : "was recorded for", format_seconds(run.wall_s));
  if (diagnosis.latency && !diagnosis.findings.empty()) {
    const double left_s = diagnosis.latency->p99_s - diagnosis.findings.front().p99_gain_s.value_or(0);
    text += fmt::format(" The 99th percentile of {} is {}, and could be about {}.", diagnosis.latency->function,
                        format_seconds(diagnosis.latency->p99_s), format_seconds(left_s));
  } else if (diagnosis.combined_gain_s) {
    const auto left = [&](std::optional<double> gain_s) {
      return format_seconds(std::max(run.wall_s - gain_s.value_or(0), 0.0));
    };
    const bool has_floor = diagnosis.combined_gain_high_s < run.wall_s;
    text += fmt::format(
        " {} could take about {} (likely {} {}).", is_whole ? "It" : "That work", left(diagnosis.combined_gain_s),
        has_floor ? left(diagnosis.combined_gain_high_s) + " to" : "under", left(diagnosis.combined_gain_low_s));
    text += describe_combined_gain(diagnosis, *diagnosis.combined_gain_s);
    if (diagnosis.verdict == "unexplained") text += " It also loses time that Culprit cannot explain.";
  } else {
    text += " " + diagnosis.conclusion;
  }
  page.paragraph("", text, Ink::strong);
  if (const auto& best = diagnosis.best)
    page.paragraph("",
                   best->gain_s > 0 ? fmt::format("The best value is {}={}, which saves {} against the first.",
                                                  best->name, best->value, format_seconds(best->gain_s))
                                    : fmt::format("The best value is the first, {}={}.", best->name, best->value),
                   Ink::gain);
  const double fixed_s = run.wall_s - diagnosis.combined_gain_s.value_or(0);
  if (diagnosis.progress.empty() || fixed_s <= 0) return;
  const auto count = static_cast<double>(diagnosis.progress.front().count);
  page.paragraph("",
                 fmt::format("It passes '{}' {} times a second{}.", diagnosis.progress.front().name,
                             format_number(count / run.wall_s),
                             diagnosis.combined_gain_s ? ", and could reach " + format_number(count / fixed_s) : ""));
}

void write_latency(Page& page, const diagnosis::Latency& latency) {
  constexpr double least_listed_share = 0.05;
  page.blank();
  std::string text = fmt::format("Of {} calls of {}, half take up to {}, 99% up to {}, and the slowest {}.",
                                 format_count(latency.calls), latency.function, format_seconds(latency.p50_s),
                                 format_seconds(latency.p99_s), format_seconds(latency.max_s));
  if (latency.queued > 0)
    text += fmt::format(
        " {} had to queue behind a slow one, and count from when they were due. Without that, 99% take up to {}.",
        format_count(latency.queued), format_seconds(latency.own_p99_s));
  page.paragraph("", text + " The slowest 1% spend their time:");
  for (const diagnosis::Latency::Part& part : latency.slowest) {
    if (part.share >= least_listed_share) page.paragraph(fmt::format("  {:>4}  ", format_share(part.share)), part.text);
  }
}

std::string describe(const diagnosis::Verification& one) {
  if (!one.measured_s) return fmt::format("Not verified. {}", one.reason);
  return fmt::format("{}: delaying it by {} slowed the run by {}, where Culprit predicts {}. {}",
                     one.verdict == "confirmed" ? "Confirmed"
                     : one.verdict == "refuted" ? "Refuted"
                                                : "Inconclusive",
                     format_seconds(one.delay_s.value_or(0)), format_seconds(std::max(*one.measured_s, 0.0)),
                     format_seconds(one.predicted_s.value_or(0)), one.reason);
}

void write_trial(Page& page, const diagnosis::Trial& trial) {
  page.paragraph(
      indent,
      fmt::format("Tried: this command saved {} ({} to {}), {}:", format_seconds(trial.gain_s),
                  format_seconds(trial.gain_low_s), format_seconds(trial.gain_high_s),
                  trial.same_output ? "with the same output"
                                    : fmt::format("but it changes {}. Check that before you use it", trial.difference)),
      trial.same_output ? Ink::gain : Ink::warning);
  page.line(fmt::format("     {}", trial.command));
}

void write_claims(Page& page, const Diagnosis& diagnosis) {
  for (const diagnosis::Claim& claim : diagnosis.claims) {
    std::string values;
    for (const auto& [name, value] : claim.values)
      values += fmt::format("{} {} is {}", values.empty() ? ":" : ",", name, format_number(value));
    page.blank();
    page.paragraph(
        "", trim(fmt::format("The hypothesis '{}' is {}{}. {}", claim.statement, claim.verdict, values, claim.reason)));
  }
  for (const auto& [function, verification] : diagnosis.suspects) {
    page.blank();
    page.paragraph("", fmt::format("Does {} hold the run up? {}", function, describe(verification)));
  }
}

std::string describe_overhead(const Diagnosis& diagnosis) {
  constexpr double least_overhead_given = 0.001;
  // Culprit's share of the cores stands a few lines above, and can pass the overhead by this without seeming to differ.
  constexpr double unnoticed_difference = 0.02;
  const diagnosis::Run& run = diagnosis.run;
  if (!run.overhead)
    return run.format == "culprit" ? "What measuring added is not known."
                                   : "The trace does not say how much its tracer slowed the program.";
  const auto use = std::ranges::find(diagnosis.core_time, "measuring", &diagnosis::CoreTime::use);
  const bool took_more = use != diagnosis.core_time.end() &&
                         use->seconds > (*run.overhead + unnoticed_difference) * run.cores * run.wall_s;
  return fmt::format("Measuring added {} to the run time ({}).{}",
                     *run.overhead < least_overhead_given ? "next to nothing" : "about " + format_share(*run.overhead),
                     run.is_overhead_measured ? "measured" : "estimated",
                     took_more ? " The rest of its share of the cores did not hold the program up." : "");
}

void write_overhead(Page& page, const Diagnosis& diagnosis) {
  // With less than this, the run is too like one without Culprit for a check to be worth the reader's time.
  constexpr double least_doubted_overhead = 0.05;
  std::string text = describe_overhead(diagnosis);
  const std::optional<diagnosis::Perturbation>& check = diagnosis.perturbation;
  if (!check) {
    if (diagnosis.run.overhead > least_doubted_overhead && diagnosis.verdict != "too_short")
      text += " So much measuring may change how the program behaves; --max-overhead 5% --max-runs 8 would check it.";
    return page.paragraph("", text, Ink::faint);
  }
  text += fmt::format(" Against a run with the lightest measuring, this one was {}",
                      compare_lengths(1, 1 + check->slowdown));
  if (check->period_s && check->base_period_s)
    text += fmt::format(" and repeated itself every {} in place of {}", format_seconds(*check->period_s),
                        format_seconds(*check->base_period_s));
  text += check->is_disturbed ? ", so measuring has disturbed it, and the findings may be wrong. More runs, with "
                                "--max-runs, may let it measure more lightly."
                              : ", so measuring did not disturb it.";
  if (!check->rejected.empty())
    text += fmt::format(" Heavier measuring did disturb it: {}.", fmt::join(check->rejected, ", "));
  page.paragraph("", text, check->is_disturbed ? Ink::warning : Ink::faint);
}

void write_critical_path(Page& page, const Diagnosis& diagnosis) {
  double whole_s = 0;
  for (const diagnosis::Share& share : diagnosis.critical_path) whole_s += share.seconds;
  if (diagnosis.critical_path.empty() || diagnosis.critical_path.front().site.function == "unexplained") return;
  page.blank();
  page.line("Its critical path, the chain of work that sets the run time:");
  page.shares(2, diagnosis.critical_path, whole_s, 5, 2);
  page.paragraph("", diagnosis.outlook);
}

void write_cause(Page& page, const diagnosis::Site& cause) {
  page.line(fmt::format("     {}", label(cause)));
  page.quote(5, cause);
}

/// Who waits, where the cause is, and with `in_full` the functions that its time goes to.
void write_explanation(Page& page, const diagnosis::Finding& finding, bool in_full) {
  const bool has_breakdown = in_full && !finding.lead_in.empty() && !finding.breakdown.empty();
  const auto is_cause = [&](const diagnosis::Share& share) { return label(share.site) == label(finding.cause); };
  const bool needs_cause =
      !finding.cause.function.empty() && (!has_breakdown || std::ranges::none_of(finding.breakdown, is_cause));
  // An explanation that ends in a colon introduces the cause's place itself.
  std::string text = finding.explanation;
  const bool introduces_cause = text.ends_with(':') && needs_cause;
  if (text.ends_with(':') && !needs_cause) text.back() = '.';
  page.paragraph(indent, text);
  if (introduces_cause) write_cause(page, finding.cause);
  if (has_breakdown) {
    double whole_s = 0;
    for (const diagnosis::Share& share : finding.breakdown) whole_s += share.seconds;
    page.paragraph(indent, finding.lead_in);
    page.shares(4, finding.breakdown, whole_s, 3, 1);
  }
  if (!needs_cause || introduces_cause) return;
  page.paragraph(indent, "The cause is in:");
  write_cause(page, finding.cause);
}

}  // namespace

void write_profile(Page& page, const Diagnosis& diagnosis, std::size_t most) {
  std::vector<diagnosis::Region> regions = diagnosis.regions;
  if (regions.empty()) return;
  rank_by(regions, &diagnosis::Region::exclusive_s);
  regions.resize(std::min(regions.size(), most));
  page.blank();
  page.line(fmt::format("  {:>9}  {:>9}  {:>11}  {}", "own time", "in all", "calls", "function, summed over threads"),
            Ink::faint);
  for (const diagnosis::Region& region : regions) {
    page.line(fmt::format("  {:>9}  {:>9}  {:>11}  {}", format_seconds(region.exclusive_s),
                          format_seconds(region.outermost_s.value_or(region.inclusive_s)),
                          region.calls ? format_count(*region.calls) : "", shorten(region.name, longest_title)));
  }
}

void write_hang(Page& page, const Diagnosis& diagnosis) {
  if (!diagnosis.hang) return;
  const diagnosis::Hang& hang = *diagnosis.hang;
  page.paragraph("", fmt::format("{} hung. {}", name_run(diagnosis.run), hang.summary), Ink::strong);
  page.blank();
  for (const diagnosis::StuckWait& wait : hang.waits | std::views::take(stuck_waits_listed)) {
    page.paragraph(indent, wait.text);
    page.quote(5, wait.site);
  }
  if (hang.waits.size() > stuck_waits_listed)
    page.paragraph(indent, fmt::format("And {} more such waits.", hang.waits.size() - stuck_waits_listed));
  page.paragraph("   Fix: ", hang.advice);
  page.blank();
}

void write_warnings(Page& page, const Diagnosis& diagnosis) {
  for (const std::string& warning : diagnosis.warnings) {
    if (!is_said_elsewhere(diagnosis, warning)) page.paragraph("", warning, Ink::warning);
  }
}

void write_dismissed(Page& page, const Diagnosis& diagnosis, bool all) {
  for (const bool is_explained : {false, true}) {
    bool is_first = true;
    for (const diagnosis::Dismissal& one : diagnosis.dismissed) {
      if (one.is_explained != is_explained || (!all && (!one.is_notable || is_in_core_time(one)))) continue;
      if (std::exchange(is_first, false)) {
        page.blank();
        page.paragraph("", is_explained ? "Seen, but no finding:" : "Unexplained:", Ink::strong);
      }
      page.paragraph(fmt::format("  {:>4}  ", format_share(one.seconds / diagnosis.run.wall_s)),
                     fmt::format("{} ({}). {}", one.what, format_seconds(one.seconds), one.reason),
                     is_explained ? Ink::plain : Ink::warning);
    }
  }
}

void write_opening(Page& page, const Diagnosis& diagnosis) {
  if (!diagnosis.run.death.empty()) page.paragraph("", diagnosis.run.death, Ink::strong);
  if (diagnosis.hang) {
    write_hang(page, diagnosis);
    if (!diagnosis.findings.empty()) page.line("Until then, it also lost time:");
  } else {
    write_verdict(page, diagnosis);
    if (!diagnosis.findings.empty()) write_pattern_name(page, diagnosis);
    if (diagnosis.latency) write_latency(page, *diagnosis.latency);
  }
  write_claims(page, diagnosis);
}

void write_caveats(Page& page, const Diagnosis& diagnosis) {
  if (const auto reused = std::ranges::count(diagnosis.search.experiments, true, &diagnosis::Experiment::is_reused);
      reused > 0)
    page.line(
        fmt::format("Reused {} of {} runs from the store; --fresh runs them again.", reused, diagnosis.search.runs));
  write_warnings(page, diagnosis);
  write_overhead(page, diagnosis);
  if (diagnosis.gate) {
    page.paragraph(
        "", fmt::format("--fail-above {}: {}", diagnosis.gate->passed ? "passed" : "failed", diagnosis.gate->reason),
        Ink::strong);
  }
}

void write_gain(Page& page, const Diagnosis& diagnosis, std::size_t index) {
  const diagnosis::Finding& finding = diagnosis.findings[index];
  std::vector<int> numbers = finding.together_with;
  for (int& number : numbers) ++number;
  const std::string others = fmt::format("fixing {}", fmt::join(numbers, " and "));
  const bool is_hidden = finding.joint_gain_s == finding.gain_s;
  const std::string joint =
      is_hidden ? fmt::format(" They hide each other: alone it saves {}.", format_seconds(finding.gain_alone_s))
      : finding.joint_gain_s ? fmt::format(" With {}, it is {}.", others, format_seconds(*finding.joint_gain_s))
                             : "";
  if (finding.p99_gain_s > 0)
    page.paragraph(indent,
                   fmt::format("{} would take about {} off the 99th percentile.", finding.remedy,
                               format_seconds(finding.p99_gain_s.value_or(0))),
                   Ink::gain);
  // A fix of the tail need not shorten the run.
  if (finding.p99_gain_s > 0 && finding.gain_low_s <= 0) return;
  page.paragraph(indent,
                 fmt::format("{}{} would save {} {} ({}; likely {} to {}).{}", finding.remedy,
                             is_hidden ? fmt::format(", together with {},", others) : "",
                             finding.is_at_least ? "at least" : "about", format_seconds(finding.gain_s),
                             format_share(finding.gain_s / diagnosis.run.wall_s), format_seconds(finding.gain_low_s),
                             format_seconds(finding.gain_high_s), joint),
                 Ink::gain);
  write_step_gain(page, indent, finding);
  if (finding.is_in_one_phase && finding.phase.empty())
    page.paragraph(indent, fmt::format("It happens between {} and {} into the run.", format_seconds(finding.from_s),
                                       format_seconds(finding.to_s)));
  if (finding.tried) write_trial(page, *finding.tried);
  if (finding.verified)
    page.paragraph(indent, describe(*finding.verified),
                   finding.verified->verdict == "confirmed" ? Ink::plain : Ink::warning);
}

void write_finding(Page& page, const Diagnosis& diagnosis, std::size_t index, bool in_full) {
  const diagnosis::Finding& finding = diagnosis.findings[index];
  page.blank();
  page.paragraph(fmt::format("{}. ", index + 1),
                 finding.phase.empty() ? finding.summary
                                       : fmt::format("{} This is in the phase '{}'.", finding.summary, finding.phase),
                 Ink::strong);
  write_gain(page, diagnosis, index);
  if (in_full) page.blank();
  write_explanation(page, finding, in_full);
  page.paragraph("   Fix: ", finding.advice);
}

std::string text_report(const Diagnosis& diagnosis, Style style) {
  Page page(style);
  write_opening(page, diagnosis);
  const std::size_t listed = std::min(diagnosis.findings.size(), findings_listed);
  for (std::size_t index = 0; index < listed; ++index)
    write_finding(page, diagnosis, index, index < findings_in_full && !diagnosis.hang);
  if (const std::size_t more = diagnosis.findings.size() - listed; more > 0) {
    page.blank();
    page.line(fmt::format("And {} smaller finding{}, which 'culprit explain' shows.", more, more == 1 ? "" : "s"));
  }
  write_devices(page, diagnosis);
  write_processes(page, diagnosis);
  if (diagnosis.has_dependencies && diagnosis.verdict != "too_short") write_core_shares(page, diagnosis);
  write_dismissed(page, diagnosis);
  const bool has_listed_kernels =
      std::ranges::any_of(diagnosis.devices, [](const diagnosis::Device& one) { return !one.kernels.empty(); });
  if (diagnosis.findings.empty() && !diagnosis.hang && !has_listed_kernels) write_critical_path(page, diagnosis);
  if (!diagnosis.has_dependencies || (diagnosis.run.format == "chrome" && diagnosis.findings.empty()))
    write_profile(page, diagnosis, regions_listed);
  write_requested_tables(page, diagnosis);

  page.blank();
  write_caveats(page, diagnosis);
  write_next_steps(page, diagnosis);
  return page.text();
}

}  // namespace culprit::report
