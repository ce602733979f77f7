#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/devices.hpp"
#include "report/studies.hpp"
#include "report/text.hpp"
#include "report/words.hpp"

namespace culprit::report {
namespace {

using diagnosis::Comparison;

/// "saves 0.48 s (34%; likely 0.45 s to 0.51 s)", or "loses" for a gain below zero, so that no figure has a sign.
std::string describe_change(const Comparison& result) {
  const double gain_s = result.gain_s.value_or(0);
  const double low_s = result.gain_low_s.value_or(0);
  const double high_s = result.gain_high_s.value_or(0);
  const auto size = [](double seconds) { return format_seconds(std::abs(seconds)); };
  const std::string interval = low_s >= 0    ? fmt::format("{} to {}", size(low_s), size(high_s))
                               : high_s <= 0 ? fmt::format("{} to {}", size(high_s), size(low_s))
                                             : fmt::format("between {} lost and {} saved", size(low_s), size(high_s));
  const double before_s = result.before_s.value_or(0);
  return fmt::format("{} {} ({}; likely {})", gain_s < 0 ? "loses" : "saves", size(gain_s),
                     compare_lengths(before_s, before_s - gain_s), interval);
}

void write_findings(Page& page, const Comparison& result) {
  page.blank();
  const auto write = [&](std::string_view lead, const diagnosis::Finding& finding, const std::string& gains) {
    page.paragraph(lead, fmt::format("{} in {}, {}", in_words(finding.kind), label(finding.cause), gains));
  };
  for (const std::size_t i : result.gone)
    write("Gone: ", result.before.findings[i], "which cost " + format_seconds(result.before.findings[i].gain_s));
  for (const auto& [before, after] : result.left)
    write("Left: ", result.after.findings[after],
          fmt::format("which cost {} and now costs {}", format_seconds(result.before.findings[before].gain_s),
                      format_seconds(result.after.findings[after].gain_s)));
  for (const std::size_t i : result.added)
    write("New:  ", result.after.findings[i], "which costs " + format_seconds(result.after.findings[i].gain_s));
  if (result.after.hang) {
    page.blank();
    return write_hang(page, result.after);
  }
  if (!result.after.findings.empty()) {
    page.heading("The next bottleneck:");
    return write_finding(page, result.after, 0, true);
  }
  page.blank();
  const diagnosis::Diagnosis& after = result.after;
  if (after.conclusive)
    return page.paragraph("", "No bottleneck is left. " + (after.outlook.empty() ? after.conclusion : after.outlook));
  page.paragraph("", "No bottleneck was found after the change, but not everything could be seen.");
  for (const std::string& warning : after.warnings) page.paragraph("", warning, Ink::warning);
}

}  // namespace

void write_opening(Page& page, const Comparison& result) {
  const std::string verdict = result.verdict == "same"           ? "It is the same: the change makes no difference."
                              : result.verdict == "inconclusive" ? "It is inconclusive."
                                                                 : fmt::format("It is {}.", result.verdict);
  page.paragraph("", result.reason.empty() ? verdict : verdict + " " + result.reason, Ink::strong);
  if (!result.gain_s) return;
  const double before_s = result.before_s.value_or(0);
  const bool differ_in_length = result.iterations[0] != result.iterations[1];
  page.paragraph("",
                 fmt::format("{} {} to {}{}: the change {}.",
                             result.function.empty()
                                 ? "From"
                                 : fmt::format("The {} of {} goes from",
                                               result.measure == "p99" ? "99th percentile" : "time for each call",
                                               result.function),
                             format_seconds(before_s), format_seconds(result.after_s.value_or(0)),
                             result.pairs > 0   ? fmt::format(", in {} pairs of runs", result.pairs)
                             : differ_in_length ? " for as many iterations"
                                                : "",
                             describe_change(result)),
                 result.verdict == "faster"   ? Ink::gain
                 : result.verdict == "slower" ? Ink::warning
                                              : Ink::plain);
  if (!result.iteration.empty())
    page.paragraph("", fmt::format("They have {} and {} iterations, counted by {}.", format_count(result.iterations[0]),
                                   format_count(result.iterations[1]), result.iteration));
  if (result.predicted_s && (!result.gone.empty() || result.verdict == "faster"))
    page.paragraph("", fmt::format("The diagnosis predicted a saving of {} from what has gone or shrunk.",
                                   format_seconds(*result.predicted_s)));
}

void write_caveats(Page& page, const Comparison& result) {
  for (const std::string& warning : result.warnings) page.paragraph("", warning, Ink::warning);
  if (result.pairs > 0)
    page.line(result.function.empty() ? "The timed runs were not measured in any other way, so they have no overhead."
                                      : "The timed runs had nothing in them but a probe on that function.",
              Ink::faint);
  if (result.gate)
    page.paragraph("",
                   fmt::format("--fail-slower {}: {}", result.gate->passed ? "passed" : "failed", result.gate->reason),
                   Ink::strong);
}

std::string text_report(const Comparison& result, Style style) {
  Page page(style);
  write_opening(page, result);
  if (result.exit_status == 0) write_findings(page, result);
  write_device_changes(page, result);
  page.blank();
  write_caveats(page, result);
  if (!result.after.run.id.empty())
    page.line(fmt::format("See the evidence:  culprit explain {}", result.after.run.id));
  return page.text();
}

}  // namespace culprit::report
