#include "models/scaling/fit.hpp"

#include <cmath>

#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "models/distributions.hpp"

namespace culprit::models {
namespace {

/// A value below this share of the largest is not known any better than that.
constexpr double smallest_share = 0.05;
/// Errors below this are rounding.
constexpr double exact = 1e-6;
constexpr std::size_t most_terms = 3;
constexpr std::size_t most_rivals = 12;
constexpr std::size_t least_in_regime = 4;
/// A whole power, a logarithm or n log n is nearly as likely as a linear cost.
constexpr double familiar_oddness = 1.1;
/// Costs seldom fall faster than 1/n.
constexpr double steep_fall_oddness = 1.3;
/// Square roots come from surfaces and grids, and are rarer.
constexpr double root_oddness = 1.5;
/// Any other factor is more often a fit to noise than a real cost.
constexpr double rare_oddness = 1.8;
/// Only familiar factors are tried in pairs, since there are too many pairs of the others.
constexpr double most_paired_oddness = 1.2;
/// A law whose score is within this factor of the best may still be the true one.
constexpr double rival_over_best = 2;
/// Each term raises a score by this, divided by the number of points to spare.
constexpr double term_price = 3;
/// However many points there are, a term must improve the fit by this share.
constexpr double least_term_price = 0.1;
/// Up to this many points, oddness counts in full. More points can speak for themselves.
constexpr double points_for_full_oddness = 5.0;
/// It always counts a little, so that the plainer of two equal laws wins.
constexpr double least_oddness_weight = 0.15;
/// Terms of opposite signs must fit this many times better, since they can fit anything.
constexpr double cancelling_price = 4;
/// A lone negative term cancels only the constant, and is less suspect.
constexpr double falling_price = 1.5;
/// This many times the noise of a law's error is no sign of a second regime.
constexpr double regime_noise_margin = 3;
/// Two laws have twice the freedom, so they must fit this many times better than one.
constexpr double one_law_over_two = 6;
/// A law that is already this close to its points needs no second regime.
constexpr double least_regime_error = 0.003;

/// What programs seldom do must fit that much better to be believed.
double oddness(const Factor& factor) {
  if (factor.is_one()) return 1;
  const bool is_familiar =
      factor.denominator == 1 && factor.logarithms <= (factor.numerator == 0 || factor.numerator == 1 ? 1 : 0);
  if (is_familiar)
    return factor.numerator == 1 && factor.logarithms == 0 ? 1
           : factor.numerator < -1                         ? steep_fall_oddness
                                                           : familiar_oddness;
  return factor.denominator <= 2 && factor.logarithms == 0 ? root_oddness : rare_oddness;
}

std::vector<Factor> factors_for(const std::vector<Sample>& samples, std::size_t parameter) {
  constexpr std::array<std::pair<int, int>, 23> powers{
      {{0, 1}, {1, 1}, {2, 1}, {3, 1}, {-1, 1}, {1, 2}, {3, 2}, {5, 2}, {-1, 2}, {-2, 1}, {1, 3}, {2, 3},
       {4, 3}, {5, 3}, {7, 3}, {8, 3}, {-2, 3}, {1, 4}, {3, 4}, {5, 4}, {7, 4},  {9, 4},  {11, 4}}};
  const bool is_positive = std::ranges::all_of(samples, [&](const Sample& one) { return one.at[parameter] > 0; });
  std::vector<Factor> factors;
  for (const auto& [numerator, denominator] : powers) {
    const int most_logarithms = !is_positive                                  ? 0
                                : numerator < 0                               ? (numerator == -denominator ? 1 : 0)
                                : denominator <= 2 || numerator < denominator ? 2
                                : numerator * 2 < denominator * 3             ? 1
                                                                              : 0;
    for (int logarithms = 0; logarithms <= most_logarithms; ++logarithms) {
      if (is_positive || (numerator >= 0 && denominator == 1)) factors.push_back({numerator, denominator, logarithms});
    }
  }
  return factors;
}

class Search {
 public:
  Search(const std::vector<Sample>& samples, double noise) : samples_(samples), noise_(std::max(noise, exact)) {
    for (std::size_t i = 0; i < samples.front().at.size(); ++i) factors_.push_back(factors_for(samples, i));
  }

  std::vector<Fit> run() {
    score({});
    if (factors_.size() == 1) {
      try_one_parameter();
    } else {
      try_several();
    }
    std::vector<std::pair<double, Fit>> all;
    all.reserve(tried_.size());
    for (auto& [terms, entry] : tried_) all.push_back(std::move(entry));
    sort_by(all, &std::pair<double, Fit>::first);
    std::vector<Fit> fits;
    for (auto& [own, fit] : all) {
      if (fits.empty() || (own < rival_over_best * all.front().first && fits.size() < most_rivals))
        fits.push_back(std::move(fit));
    }
    return fits;
  }

 private:
  double score(std::vector<Term> terms) {
    std::erase(terms, Term());
    std::ranges::sort(terms);
    const auto [entry, is_new] = tried_.try_emplace(terms);
    auto& [own, fit] = entry->second;
    if (!is_new) return own;
    fit = regress(samples_, terms);
    // Many laws are tried, so one with more terms must fit much better, above all where there are few points.
    const double spare = static_cast<double>(samples_.size()) - static_cast<double>(terms.size()) - 1;
    own = std::hypot(fit.error, noise_) *
          std::pow(1 + std::max(term_price / std::max(spare, 1.0), least_term_price), terms.size());
    for (const Term& term : terms) {
      for (const Factor& factor : term)
        own *= std::pow(oddness(factor), std::clamp(points_for_full_oddness / static_cast<double>(samples_.size()),
                                                    least_oddness_weight, 1.0));
    }
    // Costs add up. Terms that cancel can fit anything, and predict nothing.
    const auto falling =
        std::count_if(fit.coefficients.begin() + 1, fit.coefficients.end(), [](double one) { return one < 0; });
    if (falling > 0) own *= terms.size() > 1 ? cancelling_price : falling_price;
    return own = std::isfinite(own) ? own : std::numeric_limits<double>::max();
  }

  void try_one_parameter() {
    for (const Factor& factor : factors_[0]) {
      score({{factor}});
      for (const Factor& other : factors_[0]) {
        if (oddness(factor) < most_paired_oddness && oddness(other) < most_paired_oddness && factor < other)
          score({{factor}, {other}});
      }
    }
  }

  /// The factor that best follows the parameter along the lines on which the others stay the same.
  [[nodiscard]] Factor factor_along(std::size_t parameter) const {
    std::map<Point, std::vector<Sample>> lines;
    for (const Sample& sample : samples_) {
      Point others = sample.at;
      others[parameter] = 0;
      lines[others].push_back({{sample.at[parameter]}, sample.value, sample.weight});
    }
    std::map<Factor, double> fitness;
    for (const Factor& factor : factors_[parameter]) {
      double squares = 0;
      for (const auto& [others, line] : lines)
        squares += line.size() > 2 && !factor.is_one() ? std::pow(regress(line, {{factor}}).error, 2) : 0;
      if (squares > 0 && std::isfinite(squares))
        fitness[factor] = -(std::sqrt(squares) + exact) * std::sqrt(oddness(factor));
    }
    return fitness.empty() ? Factor{1} : heaviest(fitness);
  }

  /// Changes one factor at a time for as long as that helps.
  std::vector<Term> descend(std::vector<Term> terms) {
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (std::size_t i = 0; i < terms.size() * factors_.size(); ++i) {
        std::vector<Term> other = terms;
        for (const Factor& factor : factors_[i % factors_.size()]) {
          other[i / factors_.size()][i % factors_.size()] = factor;
          if (score(other) < score(terms)) std::tie(terms, has_changed) = std::pair(other, true);
        }
      }
    }
    return terms;
  }

  void try_several() {
    std::vector<Term> products(1);
    for (std::size_t parameter = 0; parameter < factors_.size(); ++parameter) {
      const Factor factor = factor_along(parameter);
      for (std::size_t i = 0, known = products.size(); i < known; ++i) {
        const Term without = products[i];
        products.emplace_back(without)[parameter] = factor;
      }
    }
    std::map<std::size_t, std::map<std::vector<Term>, double>> by_size;
    for (unsigned chosen = 2; chosen < 1U << products.size(); chosen += 2) {
      std::vector<Term> terms;
      for (std::size_t i = 1; i < products.size(); ++i) {
        if ((chosen >> i & 1U) != 0) terms.push_back(products[i]);
      }
      if (terms.size() <= most_terms) by_size[terms.size()][terms] = -score(terms);
    }
    std::vector<Term> fewer;
    for (const auto& [size, starts] : by_size) {
      fewer.emplace_back();
      fewer = std::min(descend(heaviest(starts)), descend(fewer),
                       [&](const auto& one, const auto& other) { return score(one) < score(other); });
    }
    // A term may only be making up for a wrong factor in another.
    for (std::size_t i = 0; i < fewer.size(); ++i) {
      std::vector<Term> others = fewer;
      others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
      descend(others);
    }
  }

  const std::vector<Sample>& samples_;
  double noise_;
  std::vector<std::vector<Factor>> factors_;
  std::map<std::vector<Term>, std::pair<double, Fit>> tried_;
};

/// Where no one law fits but two do, each on its own side, the later one says what comes next.
void look_for_regimes(Choice& choice) {
  const std::vector<Sample> all = choice.samples;
  double least = (choice.fits.front().error - regime_noise_margin * choice.noise) / one_law_over_two;
  for (std::size_t first = least_in_regime - 1; first + least_in_regime <= all.size() && least > least_regime_error;
       ++first) {
    const std::vector<Sample> early(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(first));
    const std::vector<Sample> late(all.begin() + static_cast<std::ptrdiff_t>(first), all.end());
    std::vector<Fit> fits = Search(late, choice.noise).run();
    const double error = std::max(fits.front().error, Search(early, choice.noise).run().front().error);
    if (error < least)
      std::tie(least, choice.samples, choice.fits, choice.regime_from) =
          std::tuple(error, late, std::move(fits), late.front().at[0]);
  }
}

}  // namespace

Choice choose_law(const Series& series, bool takes_median) {
  constexpr std::size_t most_in_regimes = 64;
  Choice choice;
  double largest = 0;
  for (const auto& [at, values] : series.values) {
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    const double middle = (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
    choice.samples.push_back({at, takes_median ? middle : moments_of(values).mean});
    largest = std::max(largest, std::abs(choice.samples.back().value));
  }
  std::vector<double> errors;
  for (Sample& sample : choice.samples) {
    sample.weight = largest > 0 ? 1 / std::max(std::abs(sample.value), largest * smallest_share) : 1;
    const Moments repeats = moments_of(series.values.at(sample.at));
    if (repeats.count > 1) errors.push_back(repeats.variance / repeats.count * sample.weight * sample.weight);
  }
  choice.noise = std::sqrt(moments_of(errors).mean);
  choice.fits = Search(choice.samples, choice.noise).run();
  const bool has_one_parameter = choice.samples.front().at.size() == 1;
  // Two points cannot be cross-validated, but a line says more than their mean.
  if (has_one_parameter && choice.samples.size() == 2)
    choice.fits.insert(
        choice.fits.begin(),
        regress(choice.samples,
                {{Factor{choice.samples[1].value < choice.samples[0].value && choice.samples[0].at[0] > 0 ? -1 : 1}}}));
  if (has_one_parameter && choice.samples.size() <= most_in_regimes) look_for_regimes(choice);
  return choice;
}

}  // namespace culprit::models
