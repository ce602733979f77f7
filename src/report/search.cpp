#include "report/search.hpp"

#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/words.hpp"

namespace culprit::report {
namespace {

/// A fix that was replayed and made no finding is known only by its shape, as the rules call it.
std::string name_hypothesis(const std::string& why) {
  static const std::map<std::string_view, std::string_view> shapes{{"excess", "uneven work"},
                                                                   {"sync", "cost of synchronising"},
                                                                   {"stage", "slow stage"},
                                                                   {"call", "I/O or sleep"},
                                                                   {"transfer", "cost of messages"},
                                                                   {"spin", "spinning"},
                                                                   {"binding", "binding to cores"},
                                                                   {"faults", "page faults"},
                                                                   {"sharing", "shared cache line"},
                                                                   {"cores", "one busy thread"},
                                                                   {"turns", "threads taking turns"},
                                                                   {"progress", "stalled transfer"},
                                                                   {"overlap", "no overlap"},
                                                                   {"small-io", "small reads or writes"},
                                                                   {"read-lock", "cost of a read lock"},
                                                                   {"inflation", "work inflation"}};
  return shapes.contains(why) ? std::string(shapes.at(why)) : in_words(why);
}

/// Calls `write(row, indent)` for each, with its children under it.
template <class Row, class Write>
void walk(const std::vector<Row>& rows, int parent, std::size_t indent, Write write) {
  for (int i = parent + 1; i < std::ssize(rows); ++i) {
    if (rows[i].parent != parent) continue;
    write(rows[i], std::string(indent, ' '));
    walk(rows, i, indent + 2, write);
  }
}

void write_experiments(Page& page, const diagnosis::Search& search) {
  for (const diagnosis::Experiment& one : search.experiments) {
    page.line(fmt::format("  {}: {}{}{}", one.name, one.command,
                          one.run.empty() ? "" : fmt::format("  ({}run {})", one.is_reused ? "reusing " : "", one.run),
                          one.bytes > 0 ? ", " + format_size(one.bytes) : ""));
    page.paragraph("    ", one.measures, Ink::faint);
  }
}

void write_goals(Page& page, const diagnosis::Search& search) {
  page.heading("How Culprit went about it:");
  walk(search.steps, -1, 2, [&](const diagnosis::Step& step, const std::string& indent) {
    // Every refuted hypothesis has one, and they are listed below.
    if (step.outcome == "abandoned" && step.goal == "refine") return;
    std::string text = fmt::format("{} {}", step.goal, step.subject);
    text =
        fmt::format("{}{} -> {} [{}]", indent, trim(text), step.method.empty() ? step.outcome : step.method, step.rule);
    if (!step.method.empty() && step.outcome != "achieved")
      text += step.outcome.empty() ? ", interrupted" : ", " + step.outcome;
    if (!step.order.empty()) text += fmt::format(", next by [{}]", step.order);
    page.line(text);
    if (!step.rejected.empty() && step.goal != "evaluate" && step.goal != "refine")
      page.paragraph(indent + "    not: ", step.rejected, Ink::faint);
  });
  page.legend(
      "Each line is a goal -> the method that was chosen for it [the rule that chose it]. 'not' lists the methods that "
      "were passed over, and 'next by' the rule that put the goal before others.");
}

}  // namespace

void write_search(Page& page, const diagnosis::Search& search) {
  if (!search.experiments.empty()) page.heading("Experiments:");
  write_experiments(page, search);
  write_goals(page, search);
  if (!search.hypotheses.empty()) page.heading("Hypotheses:");
  walk(search.hypotheses, -1, 0, [&](const diagnosis::Hypothesis& one, const std::string& indent) {
    const std::string value =
        one.value && one.threshold
            ? fmt::format("  ({} against {}, {} to {})", format_number(*one.value, 2), format_number(*one.threshold, 2),
                          format_seconds(one.from_s), format_seconds(one.to_s))
            : "";
    page.line(fmt::format("  {:<9}  {}{}{}{}{}", one.verdict, indent, name_hypothesis(one.why),
                          one.where.empty() ? "" : "  ", one.where, value));
    if (!one.reason.empty()) page.paragraph(fmt::format("  {:<9}  {}  ", "", indent), one.reason, Ink::faint);
  });
  const auto is_measured = [](const diagnosis::Hypothesis& one) { return one.value && one.threshold; };
  if (std::ranges::any_of(search.hypotheses, is_measured)) {
    page.legend(
        "A hypothesis narrows down the one above it. In brackets are its value, mostly a share of the working threads' "
        "time, the threshold that it must pass, and the stretch of the run.");
  } else if (!search.hypotheses.empty()) {
    page.legend("For each, Culprit worked out what a fix would gain. Those that it confirmed are the findings.");
  }
  if (!search.notes.empty()) page.heading("Done outside:");
  for (const std::string& note : search.notes) page.paragraph("  ", note);
}

std::string plan_report(const diagnosis::Search& search, Style style) {
  Page page(style);
  const std::size_t count = search.experiments.size();
  page.line(count == 0
                ? "The plan needs no run."
                : fmt::format("The plan has {} experiment{}. Nothing has been run.", count, count == 1 ? "" : "s"),
            Ink::strong);
  write_experiments(page, search);
  write_goals(page, search);
  page.blank();
  page.line("What the experiments show can add goals, and narrow what later ones measure.");
  return page.text();
}

}  // namespace culprit::report
