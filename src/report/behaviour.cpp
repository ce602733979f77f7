#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/studies.hpp"
#include "report/words.hpp"

namespace culprit::report {
namespace {

using diagnosis::Behaviour;
using diagnosis::Chain;

constexpr std::size_t most_states = 16;
constexpr std::size_t most_strips = 6;
constexpr std::size_t most_predictors = 6;
constexpr std::size_t strip_length = 72;
constexpr std::size_t longest_state_name = 36;

char letter_of(std::int64_t state) {
  return state < 0 ? ' ' : state < std::int64_t{most_states} ? static_cast<char>('A' + state) : '.';
}

void write_states(Page& page, const Chain& chain) {
  std::size_t width = 5;
  for (const diagnosis::State& state : chain.states | std::views::take(most_states))
    width = std::clamp(state.name.size(), width, longest_state_name);
  constexpr std::string_view row = "  {} {:<{}}  {:>5}  {:>9}  {:>8}  {:<11}  {}";
  page.blank();
  page.line(fmt::format(row, ' ', "state", width, "time", "visits", "holding", "spread", "next"), Ink::faint);
  auto move = chain.transitions.begin();
  for (std::size_t i = 0; i < std::min(chain.states.size(), most_states); ++i) {
    const diagnosis::State& state = chain.states[i];
    std::vector<std::string> next;
    for (; move != chain.transitions.end() && move->from == i; ++move) {
      if (next.size() < 3)
        next.push_back(
            fmt::format("{} {}", letter_of(static_cast<std::int64_t>(move->to)), format_share(move->probability)));
    }
    page.line(fmt::format(row, letter_of(static_cast<std::int64_t>(i)), shorten(state.name, width), width,
                          format_share(state.occupancy), format_count(state.visits),
                          format_seconds(state.mean_holding_s), state.distribution, fmt::join(next, ", ")));
  }
  if (chain.states.size() > most_states)
    page.line(
        fmt::format("  . and {} more; --filter 1% lumps the rare ones together.", chain.states.size() - most_states));
  page.legend("'holding' is the mean length of a visit, 'spread' the distribution of those, and 'next' what follows.");
}

void write_views(Page& page, const Behaviour& behaviour) {
  for (const auto view : {&diagnosis::Strip::by_time, &diagnosis::Strip::by_event}) {
    page.heading(view == &diagnosis::Strip::by_time
                     ? fmt::format("By time, over {}:", format_seconds(behaviour.to_s - behaviour.from_s))
                     : "By event, from the first:");
    for (const diagnosis::Strip& strip : behaviour.strips | std::views::take(most_strips)) {
      std::string letters;
      for (const int state : strip.*view | std::views::take(strip_length)) letters += letter_of(state);
      page.line(fmt::format("  {:<20} {}", shorten(base_name(strip.name), 20), letters));
    }
  }
  if (behaviour.spectrum.empty()) return;
  constexpr std::string_view heights = " .:-=+*#";
  std::string bars;
  for (const diagnosis::Band& band : behaviour.spectrum)
    bars += heights[static_cast<std::size_t>(band.power * (heights.size() - 0.5))];
  page.heading(fmt::format(
      "By frequency, from {} to {} Hz on a logarithmic scale:", format_number(behaviour.spectrum.front().hertz),
      format_number(behaviour.spectrum.back().hertz)));
  page.line(fmt::format("  {:<20}|{}|", "power", bars));
}

}  // namespace

void write_opening(Page& page, const Behaviour& behaviour) {
  const std::size_t runs = behaviour.inputs.size();
  page.paragraph(
      "",
      fmt::format("{}: {} {} in {} sequence{}. {}", runs == 1 ? behaviour.inputs.front() : fmt::format("{} runs", runs),
                  behaviour.chain.states.size(), behaviour.kind, behaviour.sequences,
                  behaviour.sequences == 1 ? "" : "s",
                  behaviour.period_s ? fmt::format("It repeats every {}.", format_seconds(*behaviour.period_s))
                                     : "It has no period."),
      Ink::strong);
  if (!behaviour.transforms.empty())
    page.paragraph("After: ", fmt::format("{}", fmt::join(behaviour.transforms, " ")), Ink::faint);
}

void write_fit(Page& page, const Behaviour& behaviour) {
  const Chain& chain = behaviour.chain;
  page.blank();
  if (!behaviour.phases.empty()) {
    page.line("It has no steady state, so each of its phases has a model of its own:");
  } else {
    page.paragraph(
        "", fmt::format("A semi-Markov model {}: it misplaces {} of the time{}.", chain.fits ? "fits" : "fits poorly",
                        format_share(chain.occupancy_error),
                        chain.memoryless_p ? fmt::format(", and that only this state decides the next has p = {:.2g}",
                                                         *chain.memoryless_p)
                                           : ""));
  }
  for (const diagnosis::Phase& phase : behaviour.phases) {
    std::vector<std::string> shares;
    for (const diagnosis::State& state : phase.chain.states | std::views::take(3))
      shares.push_back(fmt::format("{} {}", shorten(state.name, longest_state_name), format_share(state.occupancy)));
    page.paragraph("  ", fmt::format("--clip {:.3f}:{:.3f}  {}", phase.from_s, phase.to_s, fmt::join(shares, ", ")));
  }
  if (const auto& kinship = behaviour.kinship) {
    page.paragraph(
        "",
        kinship->belong_together
            ? fmt::format("The {} runs belong together.", behaviour.inputs.size())
            : fmt::format("The {} runs do not belong together (p = {:.2g}); {} differs most. Model them apart.",
                          behaviour.inputs.size(), kinship->p, kinship->outlier),
        kinship->belong_together ? Ink::plain : Ink::warning);
  }
  if (!behaviour.predictors.empty()) page.heading("What else predicts the next state or a long wait:");
  for (const diagnosis::Predictor& one : behaviour.predictors | std::views::take(most_predictors)) {
    page.paragraph("  ", fmt::format("In {}, if {}, then {} {} in {} of {} cases, against {} in all.", one.state,
                                     fmt::join(one.conditions, " and "),
                                     one.target == "long_wait" ? "it lasts" : "next is", one.outcome,
                                     format_share(one.probability), format_count(one.cases), format_share(one.usual)));
  }
}

std::string text_report(const Behaviour& behaviour, Style style) {
  Page page(style);
  write_opening(page, behaviour);
  write_states(page, behaviour.chain);
  write_fit(page, behaviour);
  write_views(page, behaviour);
  if (!behaviour.warnings.empty()) page.blank();
  for (const std::string& warning : behaviour.warnings) page.paragraph("", warning, Ink::warning);
  return page.text();
}

}  // namespace culprit::report
