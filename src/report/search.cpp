#include "report/search.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace culprit::report {
namespace {

constexpr std::size_t widest_cell = 64;

std::string text_of(const diagnosis::Table::Cell& cell, const std::string& column) {
  if (const auto* text = std::get_if<std::string>(&cell))
    return shorten(column == "file" ? base_name(*text) : *text, widest_cell);
  const auto* number = std::get_if<double>(&cell);
  if (number == nullptr) return "";
  if (column.ends_with("_s") || column.ends_with("share"))
    return column.ends_with("_s") ? format_seconds(*number) : format_share(*number);
  return *number >= 100 ? fmt::format("{:.0f}", *number) : fmt::format("{:.3g}", *number);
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
  page.heading("Goals, with the method that was chosen and [the rule that chose it]:");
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
}

}  // namespace

void write_table(Page& page, const diagnosis::Table& table) {
  page.heading(table.title);
  if (table.rows.empty()) return page.line("  Nothing.");
  std::vector<std::vector<std::string>> lines(table.rows.size() + 1);
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const std::string& column = table.columns[i];
    lines[0].push_back(column.substr(0, column.find('_')));
    for (std::size_t row = 0; row < table.rows.size(); ++row)
      lines[row + 1].push_back(text_of(table.rows[row][i], column));
    std::size_t width = 0;
    for (const auto& line : lines) width = std::max(width, line[i].size());
    for (auto& line : lines) line[i].resize(width, ' ');
  }
  for (const auto& line : lines)
    page.line(fmt::format("  {}", trim(fmt::format("{}", fmt::join(line, "  ")))),
              &line == lines.data() ? Ink::faint : Ink::plain);
}

void write_search(Page& page, const diagnosis::Search& search) {
  if (!search.experiments.empty()) page.heading("Experiments:");
  write_experiments(page, search);
  write_goals(page, search);
  if (!search.hypotheses.empty()) page.heading("Hypotheses:");
  walk(search.hypotheses, -1, 0, [&](const diagnosis::Hypothesis& one, const std::string& indent) {
    const std::string value = one.value && one.threshold
                                  ? fmt::format("  ({:.2g} against {:.2g}, {} to {})", *one.value, *one.threshold,
                                                format_seconds(one.from_s), format_seconds(one.to_s))
                                  : "";
    page.line(fmt::format("  {:<9}  {}{}{}{}{}", one.verdict, indent, one.why, one.where.empty() ? "" : "  ", one.where,
                          value));
    if (!one.reason.empty()) page.paragraph(fmt::format("  {:<9}  {}  ", "", indent), one.reason, Ink::faint);
  });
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
