#include "report/pattern.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"
#include "report/words.hpp"

namespace culprit::report {
namespace {

using diagnosis::Pattern;

/// Smaller shares are left to the JSON.
constexpr double least_share = 0.005;

void write_nodes(Page& page, const Pattern& pattern, int parent) {
  for (int i = parent + 1; i < std::ssize(pattern.inferences); ++i) {
    const diagnosis::Inference& node = pattern.inferences[i];
    if (node.parent != parent) continue;
    std::string text = fmt::format("{}: {}", in_words(node.name), node.lost_s ? format_seconds(*node.lost_s) : "no");
    if (node.condition != "1") text += fmt::format("  [{}]", node.condition);
    if (!node.measured.empty()) text += fmt::format("  measures {}", fmt::join(node.measured, ", "));
    page.paragraph(std::string(static_cast<std::size_t>(2 * node.level), ' '), text,
                   node.holds ? Ink::plain : Ink::faint);
    write_nodes(page, pattern, i);
  }
}

void write_formula(Page& page, const Pattern& pattern) {
  page.paragraph("  time = ", pattern.formula);
  page.paragraph("       = ", pattern.formula_values);
  page.legend(
      "That is a model of the time in the pattern, and then its terms in this run. They are wall time, where a finding "
      "gives the cost of single calls. If calls were too many to record singly, one step or item stands for many.");
}

void write_explanations(Page& page, const Pattern& pattern) {
  if (!pattern.explanations.empty())
    page.heading(fmt::format("Why the pattern loses {}:", format_seconds(pattern.lost_s)));
  for (const diagnosis::Explanation& one : pattern.explanations) {
    if (one.share < least_share) continue;
    std::string text = one.advice.empty() ? one.text : fmt::format("{} Fix: {}", one.text, one.advice);
    // A finding has its own gain, and a second figure would only compete with it.
    if (one.finding >= 0) {
      text += fmt::format(" See finding {}.", one.finding + 1);
    } else if (!one.advice.empty() && one.gain_s > 0) {
      text += fmt::format(" That would save about {}.", format_seconds(one.gain_s.value_or(0)));
    }
    page.paragraph(fmt::format("  {:>4}  ", format_share(one.share)), text);
  }
  for (const diagnosis::Recommendation& one : pattern.recommendations)
    page.line(fmt::format("  Best {}: {} (now {}), which saves {}.", in_words(one.parameter), format_number(one.best),
                          format_number(one.current), format_seconds(one.gain_s)));
}

}  // namespace

void write_pattern_name(Page& page, const diagnosis::Diagnosis& diagnosis) {
  std::string text;
  for (const Pattern& pattern : diagnosis.patterns) {
    if (!pattern.title.empty()) text += (text.empty() ? "Its pattern is " : " Inside that is ") + pattern.title + ".";
  }
  if (!text.empty()) page.paragraph("", text);
}

void write_patterns(Page& page, const diagnosis::Diagnosis& diagnosis) {
  for (const Pattern& pattern : diagnosis.patterns) {
    if (pattern.title.empty()) continue;
    page.heading(fmt::format("{} {}:", &pattern == diagnosis.patterns.data() ? "The pattern is" : "Inside that is",
                             pattern.title));
    write_formula(page, pattern);
    write_explanations(page, pattern);
    page.heading("Its inference tree:");
    write_nodes(page, pattern, -1);
    page.legend(
        "Each line is a cause that was tested, with its part of the time of the line above, or 'no' if it does not "
        "hold. After that come [its condition], and the events and replays that it was the first to measure.");
  }
}

}  // namespace culprit::report
