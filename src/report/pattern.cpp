#include "report/pattern.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"

namespace culprit::report {
namespace {

using diagnosis::Pattern;

/// Smaller shares are left to the JSON.
constexpr double least_share = 0.005;

void write_nodes(Page& page, const Pattern& pattern, int parent) {
  for (int i = parent + 1; i < std::ssize(pattern.inferences); ++i) {
    const diagnosis::Inference& node = pattern.inferences[i];
    if (node.parent != parent) continue;
    std::string text =
        node.lost_s ? fmt::format("{}: {}", node.name, format_seconds(*node.lost_s)) : node.name + ": no";
    if (node.condition != "1") text += fmt::format("  [{}]", node.condition);
    if (!node.measured.empty()) text += fmt::format("  measures {}", fmt::join(node.measured, ", "));
    page.paragraph(std::string(static_cast<std::size_t>(2 * node.level), ' '), text,
                   node.holds ? Ink::plain : Ink::faint);
    write_nodes(page, pattern, i);
  }
}

}  // namespace

void write_pattern_name(Page& page, const diagnosis::Diagnosis& diagnosis) {
  std::string text;
  for (const Pattern& pattern : diagnosis.patterns) {
    if (!pattern.title.empty()) text += (text.empty() ? "Its pattern is " : " Inside that is ") + pattern.title + ".";
  }
  if (!text.empty()) page.paragraph("", text);
}

void write_pattern_costs(Page& page, std::string_view indent, const Pattern& pattern) {
  page.paragraph(fmt::format("{}time = ", indent), pattern.formula, Ink::faint);
  page.paragraph(fmt::format("{}     = ", indent), pattern.formula_values, Ink::faint);
  std::vector<std::string> shares;
  for (const diagnosis::Explanation& one : pattern.explanations) {
    std::string kind = one.kind;
    std::ranges::replace(kind, '_', ' ');
    if (one.share >= least_share) shares.push_back(fmt::format("{} {}", format_share(one.share), kind));
  }
  if (!shares.empty())
    page.paragraph(fmt::format("{}lost = ", indent),
                   fmt::format("{}: {}", format_seconds(pattern.lost_s), fmt::join(shares, ", ")), Ink::faint);
}

void write_patterns(Page& page, const diagnosis::Diagnosis& diagnosis) {
  for (const Pattern& pattern : diagnosis.patterns) {
    if (pattern.title.empty()) continue;
    page.heading(fmt::format("{} {}:", &pattern == diagnosis.patterns.data() ? "The pattern is" : "Inside that is",
                             pattern.title));
    write_pattern_costs(page, "  ", pattern);
    for (const diagnosis::Explanation& one : pattern.explanations) {
      if (one.share >= least_share)
        page.paragraph(fmt::format("  {:>4}  ", format_share(one.share)),
                       one.advice.empty() ? one.text : fmt::format("{} Fix: {}", one.text, one.advice));
    }
    for (const diagnosis::Recommendation& one : pattern.recommendations)
      page.line(fmt::format("  Best {}: {:g} (now {:g}), which saves {}.", one.parameter, one.best, one.current,
                            format_seconds(one.gain_s)));
    page.heading("Its inference tree:");
    write_nodes(page, pattern, -1);
  }
}

}  // namespace culprit::report
