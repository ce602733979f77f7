#include "models/behaviour/tree.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ranges>

#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "models/behaviour/contingency.hpp"

namespace culprit::models {
namespace {

using diagnosis::Predictor;

constexpr std::size_t deepest = 3;
constexpr std::size_t most_trees = 12;
constexpr std::size_t most_cases = 20'000;
constexpr std::size_t most_predictors = 12;
constexpr std::size_t most_values = 8;
constexpr std::size_t smallest_leaf = 8;
/// A tree tries about a hundred splits, so one that passes this is seldom chance.
constexpr double significant_split = 1e-5;
constexpr double least_gain = 0.02;
constexpr double least_lift = 0.15;
/// A leaf with less than one case in this many says too little about the run.
constexpr std::size_t cases_per_smallest_leaf = 100;
/// A size is tried at this many quantiles: finer cuts would only fit noise.
constexpr std::size_t split_quantiles = 20;
/// A later split must be this factor better to replace a plainer one.
constexpr double better_split = 1.02;
/// Times fall into short and long ones only if those differ by this factor.
constexpr double least_long_over_short = 1.5;
/// Visits are spread over several trees, so thinning starts only at this many times one tree's cases.
constexpr std::size_t visits_per_kept_case = 4;

enum Feature : std::uint8_t { previous, before_that, location, previous_holding, moment, holding, features };

struct Case {
  std::array<Ns, features> values;
  std::size_t outcome;
};

struct Split {
  Feature feature;
  Ns value;

  [[nodiscard]] bool is_by_size() const { return feature >= previous_holding; }
  [[nodiscard]] bool holds(const Case& one) const {
    return is_by_size() ? one.values[feature] > value : one.values[feature] == value;
  }
};

/// One step down a tree.
struct Condition {
  Split split;
  bool holds;

  /// A later step on the same feature is always the tighter.
  [[nodiscard]] bool follows_from(const Condition& later) const {
    return later.split.feature == split.feature && (split.is_by_size() ? later.holds == holds : later.holds);
  }
};

class Grower {
 public:
  Grower(const Ensemble& ensemble, Predictor stem, std::vector<Predictor>& leaves)
      : ensemble_(ensemble), stem_(std::move(stem)), leaves_(leaves) {}

  void grow(const std::vector<Case>& cases) {
    for (const Case& one : cases) usual_[one.outcome] += 1 / static_cast<double>(cases.size());
    smallest_ = std::max(smallest_leaf, cases.size() / cases_per_smallest_leaf);
    if (usual_.size() > 1) divide(cases);
  }

 private:
  [[nodiscard]] bool is_about_waits() const { return stem_.target == "long_wait"; }

  [[nodiscard]] std::vector<Split> splits_for(const std::vector<Case>& cases) const {
    std::vector<Split> splits;
    for (int number = 0; number < (is_about_waits() ? holding : features); ++number) {
      const auto feature = static_cast<Feature>(number);
      std::vector<Ns> values;
      values.reserve(cases.size());
      for (const Case& one : cases) values.push_back(one.values[feature]);
      if (Split{feature, 0}.is_by_size()) {
        std::ranges::sort(values);
        for (std::size_t part = 1; part < split_quantiles; ++part)
          splits.push_back({feature, values[values.size() * part / split_quantiles]});
        continue;
      }
      std::map<Ns, std::size_t> counts;
      for (const Ns value : values) ++counts[value];
      const auto commonest = ranked(counts);
      for (const auto& [value, count] : commonest | std::views::take(most_values)) splits.push_back({feature, value});
    }
    return splits;
  }

  [[nodiscard]] std::string describe(const Split& split, bool holds) const {
    const std::string time = format_seconds(to_seconds(split.value));
    const char* is = holds ? "is" : "is not";
    const char* length = holds ? "more than" : "at most";
    switch (split.feature) {
      case previous: return fmt::format("the state before {} {}", is, ensemble_.states()[split.value]);
      case before_that: return fmt::format("the state two before {} {}", is, ensemble_.states()[split.value]);
      case location: return fmt::format("the location {} {}", is, ensemble_.sequences[split.value].name);
      case previous_holding: return fmt::format("the state before lasted {} {}", length, time);
      case moment: return fmt::format("it is {} {} from the start", length, time);
      default: return fmt::format("it lasts {} {}", length, time);
    }
  }

  void divide(const std::vector<Case>& cases) {
    Split best{};
    Contingency::Test most;
    for (const Split& split : path_.size() < deepest ? splits_for(cases) : std::vector<Split>()) {
      std::array<std::map<std::size_t, double>, 2> sides;
      for (const Case& one : cases) ++sides[split.holds(one) ? 1 : 0][one.outcome];
      Contingency table;
      for (std::size_t side = 0; side < 2; ++side) {
        for (const auto& [outcome, count] : sides[side]) table.add(side, outcome, count);
      }
      // Of two that say about the same, the one that was listed first is the plainer.
      const Contingency::Test test = table.test();
      if (std::min(total(sides[0]), total(sides[1])) >= static_cast<double>(smallest_) &&
          test.statistic > most.statistic * better_split)
        std::tie(best, most) = std::tie(split, test);
    }
    if (most.chance() > significant_split || most.information() < least_gain) return add_leaf(cases);
    for (const bool holds : {true, false}) {
      std::vector<Case> side;
      std::ranges::copy_if(cases, std::back_inserter(side), [&](const Case& one) { return best.holds(one) == holds; });
      path_.push_back({best, holds});
      divide(side);
      path_.pop_back();
    }
  }

  void add_leaf(const std::vector<Case>& cases) {
    std::map<std::size_t, double> lifts;
    for (const Case& one : cases)
      lifts.try_emplace(one.outcome, -usual_[one.outcome]).first->second += 1 / static_cast<double>(cases.size());
    const std::size_t outcome = heaviest(lifts);
    if (lifts[outcome] < least_lift || (is_about_waits() && outcome == 0)) return;
    Predictor& leaf = leaves_.emplace_back(stem_);
    for (auto step = path_.begin(); step != path_.end(); ++step) {
      if (std::none_of(step + 1, path_.end(), [&](const Condition& later) { return step->follows_from(later); }))
        leaf.conditions.push_back(describe(step->split, step->holds));
    }
    leaf.outcome = is_about_waits() ? stem_.outcome : ensemble_.states()[outcome];
    std::tie(leaf.probability, leaf.usual, leaf.cases) =
        std::tuple(std::min(lifts[outcome] + usual_[outcome], 1.0), usual_[outcome], cases.size());
  }

  const Ensemble& ensemble_;
  Predictor stem_;
  std::vector<Condition> path_;
  std::vector<Predictor>& leaves_;
  std::map<std::size_t, double> usual_;
  std::size_t smallest_ = 0;
};

/// The stay that parts the long ones from the rest, if there are two kinds: Otsu's cut, on a logarithmic scale.
std::optional<Ns> long_stay(const std::vector<Case>& cases) {
  std::vector<double> logarithms;
  logarithms.reserve(cases.size());
  double all = 0;
  for (const Case& one : cases) all += logarithms.emplace_back(std::log(static_cast<double>(one.values[holding] + 1)));
  std::ranges::sort(logarithms);
  std::tuple<double, double, double> best;
  double sum = 0;
  for (std::size_t i = 1; i < logarithms.size(); ++i) {
    const auto shorter = static_cast<double>(i);
    const auto longer = static_cast<double>(logarithms.size() - i);
    sum += logarithms[i - 1];
    const double gap = (all - sum) / longer - sum / shorter;
    best = std::max(best, std::tuple(shorter * longer * gap * gap, gap, (logarithms[i - 1] + logarithms[i]) / 2));
  }
  return std::get<1>(best) > std::log(least_long_over_short)
             ? std::optional(static_cast<Ns>(std::exp(std::get<2>(best))))
             : std::nullopt;
}

}  // namespace

std::vector<Predictor> find_predictors(const Ensemble& ensemble) {
  std::map<StateId, std::vector<Case>> by_state;
  const auto largest = ensemble.ranked_times();
  for (const auto& [state, time] : largest | std::views::take(most_trees)) by_state[state] = {};
  // Prime, so that it keeps step with no cycle.
  constexpr std::array<std::size_t, 6> strides{1, 7, 31, 127, 1021, 8191};
  const std::size_t stride = *std::min(
      std::ranges::lower_bound(strides, ensemble.visit_count() / most_cases / visits_per_kept_case), strides.end() - 1);
  std::map<std::string, Ns> places;
  const Ns start = ensemble.span().first;
  for (Ns number = 0; const Sequence& sequence : ensemble.sequences) {
    const Ns place = places.try_emplace(sequence.name, number++).first->second;
    for (std::size_t i = 2; i + 1 < sequence.visits.size(); i += stride) {
      const auto own = by_state.find(sequence.visits[i].state);
      if (own != by_state.end())
        own->second.push_back({{sequence.visits[i - 1].state, sequence.visits[i - 2].state, place,
                                sequence.holding(i - 1), sequence.visits[i].begin - start, sequence.holding(i)},
                               sequence.visits[i + 1].state});
    }
  }
  const auto is_wait = [](const std::string& name) {
    return contains_any(name, {"ait", "AIT", "arrier", "lock", "idle", "Recv"});
  };
  const bool names_waits = std::ranges::any_of(ensemble.states(), is_wait);
  std::vector<Predictor> leaves;
  for (auto& [state, cases] : by_state) {
    const std::string& name = ensemble.states()[state];
    if (cases.size() < 2 * smallest_leaf) continue;
    Grower(ensemble, {"next_state", name}, leaves).grow(cases);
    const std::optional<Ns> cut = names_waits && !is_wait(name) ? std::nullopt : long_stay(cases);
    if (!cut) continue;
    for (Case& one : cases) one.outcome = one.values[holding] > *cut ? 1 : 0;
    Grower(ensemble, {"long_wait", name, {}, "more than " + format_seconds(to_seconds(*cut))}, leaves).grow(cases);
  }
  rank_by(leaves, [](const Predictor& one) { return (one.probability - one.usual) * static_cast<double>(one.cases); });
  leaves.resize(std::min(leaves.size(), most_predictors));
  return leaves;
}

}  // namespace culprit::models
