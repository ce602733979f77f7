#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/studies.hpp"
#include "report/words.hpp"

namespace culprit::report {
namespace {

using diagnosis::Law;
using diagnosis::Scaling;

constexpr std::size_t most_laws = 20;
/// A law that stays below this share of the wall time is not worth showing.
constexpr double least_share_shown = 0.01;
constexpr std::size_t most_takeovers = 12;

std::string value_of(const Scaling& scaling, const Law& law, double value) {
  if (scaling.runs == 0) return format_number(value, 4);
  return law.group == "occupancy" ? format_share(value) : format_seconds(value);
}

/// A sweep's occupancies repeat its states, and a part that is a trifle of the wall time at every prediction is noise.
bool is_worth_showing(const Scaling& scaling, const Law& law) {
  if (scaling.runs == 0 || &law == &scaling.laws.front()) return true;
  const auto is_trifle = [](const auto& own, const auto& wall) { return own.high < least_share_shown * wall.value; };
  return law.group != "occupancy" && !std::ranges::equal(law.predictions, scaling.laws.front().predictions, is_trifle);
}

void write_law(Page& page, const Scaling& scaling, const Law& law, bool is_first) {
  page.paragraph("  ", fmt::format("{} = {}", law.name, law.formula), is_first ? Ink::strong : Ink::plain);
  for (const diagnosis::Prediction& one : law.predictions) {
    std::vector<std::string> at;
    at.reserve(one.at.size());
    for (std::size_t i = 0; i < one.at.size(); ++i)
      at.push_back(fmt::format("{}={:.12g}", scaling.parameters[i], one.at[i]));
    page.line(fmt::format("      at {}: {} (likely {} to {}){}", fmt::join(at, ", "), value_of(scaling, law, one.value),
                          value_of(scaling, law, one.low), value_of(scaling, law, one.high),
                          !is_first && !law.warnings.empty() ? ", unsure" : ""),
              is_first ? Ink::gain : Ink::faint);
  }
  for (const std::string& warning : is_first ? law.warnings : std::vector<std::string>())
    page.paragraph("      ", warning, Ink::warning);
}

}  // namespace

void write_opening(Page& page, const Scaling& scaling) {
  page.paragraph(
      "",
      fmt::format("How {} scales with {}{}:", shorten(scaling.subject, 60), fmt::join(scaling.parameters, " and "),
                  scaling.runs > 0 ? fmt::format(", from {} runs", scaling.runs) : ""),
      Ink::strong);
}

void write_takeovers(Page& page, const Scaling& scaling) {
  for (const diagnosis::Takeover& one : scaling.takeovers | std::views::take(most_takeovers)) {
    page.paragraph(
        "  ", one.from.empty()
                  ? fmt::format("At {}={}, {}.", one.parameter, format_number(one.at, 4), one.to)
                  : fmt::format("From about {}={}, {} takes over from {}{}.", one.parameter, format_number(one.at, 4),
                                one.to, one.from, one.is_measured ? "" : ", beyond what was measured"));
  }
}

std::string text_report(const Scaling& scaling, Style style) {
  Page page(style);
  write_opening(page, scaling);
  std::size_t shown = 0;
  std::string group;
  for (const Law& law : scaling.laws) {
    if (!is_worth_showing(scaling, law) || ++shown > most_laws) continue;
    if (std::exchange(group, law.group) != law.group) page.blank();
    write_law(page, scaling, law, shown == 1);
  }
  if (shown > most_laws) page.line(fmt::format("  And {} more, in --json.", shown - most_laws));
  if (!scaling.takeovers.empty()) page.heading("Which is the largest:");
  write_takeovers(page, scaling);
  if (!scaling.warnings.empty()) page.blank();
  for (const std::string& warning : scaling.warnings) page.paragraph("", warning, Ink::warning);
  return page.text();
}

}  // namespace culprit::report
