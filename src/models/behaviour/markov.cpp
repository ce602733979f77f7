#include "models/behaviour/markov.hpp"

#include <cmath>
#include <functional>

#include "base/statistics.hpp"
#include "models/behaviour/contingency.hpp"
#include "models/distributions.hpp"

namespace culprit::models {
namespace {

using diagnosis::Chain;

/// With enough data any real program departs from a model, so a departure must be both sure and of some size.
constexpr double significant = 0.001;
constexpr double least_information = 0.005;
constexpr double largest_occupancy_error = 0.1;
constexpr double least_holding_change = 0.1;
/// Times that vary by less than this share of their mean differ only by the noise of timing.
constexpr double constant_deviation = 0.02;
/// Fewer times than this fit any family.
constexpr std::size_t least_times_to_name = 8;
/// This many points show the largest distance between two distributions well enough.
constexpr std::size_t most_times_tested = 500;
/// The test's critical value at the 5% level, for a large sample.
constexpr double kolmogorov_critical = 1.36;
/// With very many times the test rejects every family, so this distance always passes.
constexpr double tolerated_misfit = 0.02;
/// Steps times transitions, which bounds the time that a large chain takes to settle.
constexpr std::size_t stationary_work = 20'000'000;
/// Even the largest chain needs this many steps to leave its start behind.
constexpr std::size_t fewest_stationary_steps = 50;
/// A small chain has settled long before this many.
constexpr std::size_t most_stationary_steps = 3000;
/// A state that only one run has may be chance, unless it has more visits than this.
constexpr double most_chance_visits = 4;

/// The simplest family that a Kolmogorov-Smirnov test would not reject. The times are sorted.
std::string name_distribution(const std::vector<double>& times, const Moments& moments) {
  const double deviation = std::sqrt(moments.variance);
  if (deviation <= constant_deviation * moments.mean) return "constant";
  if (times.size() < least_times_to_name) return "empirical";
  std::vector<double> logarithms;
  logarithms.reserve(times.size());
  for (const double time : times) logarithms.push_back(std::log(std::max(time, 1e-9)));
  const Moments logs = moments_of(logarithms);
  const std::pair<const char*, std::function<double(double)>> families[]{
      {"exponential", [&](double time) { return 1 - std::exp(-time / moments.mean); }},
      {"uniform", [&](double time) { return (time - times.front()) / (times.back() - times.front()); }},
      {"gamma", [&](double time) { return gamma_below(time, moments.mean, moments.variance); }},
      {"lognormal", [&](double time) {
         return std::erfc((logs.mean - std::log(std::max(time, 1e-9))) / std::sqrt(2 * logs.variance + 1e-18)) / 2;
       }}};
  for (const auto& [name, below] : families) {
    double distance = 0;
    for (std::size_t i = 0; i < times.size(); i += times.size() / most_times_tested + 1)
      distance = std::max(distance, std::abs(below(times[i]) - (static_cast<double>(i) + 0.5) / moments.count));
    if (distance < std::max(kolmogorov_critical / std::sqrt(moments.count), tolerated_misfit)) return name;
  }
  return "empirical";
}

/// From the shares of the visits, in half steps so that a cycle settles too. A sequence's end leads nowhere, so what
/// gets there is taken to start again as the data do.
void find_stationary(Chain& chain) {
  const std::size_t steps = std::clamp<std::size_t>(stationary_work / (chain.transitions.size() + 1),
                                                    fewest_stationary_steps, most_stationary_steps);
  std::vector<double> start;
  double visits = 0;
  for (const diagnosis::State& state : chain.states) visits += start.emplace_back(static_cast<double>(state.visits));
  for (double& share : start) share /= visits;
  std::vector<double> shares = start;
  for (std::size_t step = 0; step < steps; ++step) {
    std::vector<double> next(shares.size());
    double lost = 1;
    for (const diagnosis::Transition& one : chain.transitions) {
      next[one.to] += shares[one.from] * one.probability;
      lost -= shares[one.from] * one.probability;
    }
    for (std::size_t i = 0; i < shares.size(); ++i) shares[i] = (shares[i] + next[i] + lost * start[i]) / 2;
  }
  double time = 0;
  for (std::size_t i = 0; i < shares.size(); ++i) time += shares[i] *= chain.states[i].mean_holding_s;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    chain.states[i].stationary = time > 0 ? std::max(shares[i], 0.0) / time : 0;
    chain.occupancy_error += std::abs(chain.states[i].stationary - chain.states[i].occupancy) / 2;
  }
}

Contingency::Test test_memory(const Ensemble& ensemble) {
  std::map<StateId, Contingency> tables;
  for (const Sequence& sequence : ensemble.sequences) {
    for (std::size_t i = 2; i < sequence.visits.size(); ++i)
      tables[sequence.visits[i - 1].state].add(sequence.visits[i - 2].state, sequence.visits[i].state);
  }
  Contingency::Test all;
  for (const auto& [state, table] : tables) all += table.test();
  return all;
}

}  // namespace

Chain fit_chain(const Ensemble& ensemble) {
  std::vector<std::vector<double>> holdings(ensemble.states().size());
  std::map<std::pair<StateId, StateId>, std::int64_t> moves;
  std::vector<std::int64_t> exits(holdings.size());
  for (const Sequence& sequence : ensemble.sequences) {
    for (std::size_t i = 0; i < sequence.visits.size(); ++i) {
      holdings[sequence.visits[i].state].push_back(to_seconds(sequence.holding(i)));
      if (i == 0) continue;
      ++moves[{sequence.visits[i - 1].state, sequence.visits[i].state}];
      ++exits[sequence.visits[i - 1].state];
    }
  }
  const auto times = ensemble.ranked_times();
  Ns whole = 0;
  for (const auto& [state, time] : times) whole += time;
  Chain chain;
  std::vector<std::size_t> places(holdings.size());
  for (const auto& [state, time] : times) {
    std::vector<double>& own = holdings[state];
    if (own.empty()) continue;
    std::ranges::sort(own);
    const Moments moments = moments_of(own);
    places[state] = chain.states.size();
    chain.states.push_back({ensemble.states()[state],
                            std::ssize(own),
                            ratio(time, whole),
                            0,
                            to_seconds(time) / moments.count,
                            std::sqrt(moments.variance),
                            {},
                            name_distribution(own, moments)});
    for (std::size_t decile = 0; decile <= 10; ++decile)
      chain.states.back().deciles_s.push_back(own[(own.size() - 1) * decile / 10]);
  }
  for (const auto& [move, count] : moves)
    chain.transitions.push_back({places[move.first], places[move.second], count, ratio(count, exits[move.first])});
  std::ranges::sort(chain.transitions, {},
                    [](const diagnosis::Transition& one) { return std::tuple(one.from, -one.count, one.to); });
  find_stationary(chain);
  const Contingency::Test memory = test_memory(ensemble);
  if (memory.count > 0) chain.memoryless_p = memory.chance();
  chain.fits = chain.occupancy_error < largest_occupancy_error &&
               (memory.chance() > significant || memory.information() < least_information);
  return chain;
}

std::optional<diagnosis::Kinship> test_kinship(const Ensemble& ensemble) {
  if (ensemble.runs.size() < 2) return std::nullopt;
  std::map<StateId, Contingency> moves;
  std::map<StateId, std::map<std::size_t, std::vector<double>>> holdings;
  for (const Sequence& sequence : ensemble.sequences) {
    for (std::size_t i = 0; i < sequence.visits.size(); ++i) {
      if (i > 0) moves[sequence.visits[i - 1].state].add(sequence.run, sequence.visits[i].state);
      holdings[sequence.visits[i].state][sequence.run].push_back(to_seconds(sequence.holding(i)));
    }
  }
  Contingency::Test by_moves;
  for (const auto& [state, table] : moves) by_moves += table.test();

  // Each run's time in each state, against what it would be at the holding times of all.
  std::map<std::size_t, double> misplaced;
  std::map<std::size_t, double> lengths;
  double statistic = 0;
  double freedom = 0;
  for (const auto& [state, by_run] : holdings) {
    std::vector<double> pooled;
    for (const auto& [run, own] : by_run) pooled.insert(pooled.end(), own.begin(), own.end());
    const Moments all = moments_of(pooled);
    for (const auto& [run, own] : by_run) {
      const Moments its = moments_of(own);
      // A state that the other runs lack is all misplaced.
      const bool is_its_own = by_run.size() == 1 && its.count > most_chance_visits;
      misplaced[run] += (is_its_own ? its.mean : std::abs(its.mean - all.mean)) * its.count;
      lengths[run] += its.mean * its.count;
      statistic += is_its_own         ? 2 * its.count
                   : all.variance > 0 ? its.count * std::pow(its.mean - all.mean, 2) / all.variance
                                      : 0;
      freedom += all.variance > 0 && &own != &by_run.begin()->second ? 1 : 0;
    }
  }
  for (auto& [run, time] : misplaced) time = lengths[run] > 0 ? time / lengths[run] : 0;
  const double by_times = chi_squared_tail(statistic, std::max(freedom, 1.0));
  const bool differ_in_moves = by_moves.chance() < significant && by_moves.information() > least_information;
  const bool differ_in_times = by_times < significant && misplaced[heaviest(misplaced)] > least_holding_change;
  std::map<std::size_t, double> oddness = misplaced;
  for (auto& [run, odd] : oddness) {
    if (!differ_in_moves) break;
    std::map<StateId, Contingency> apart;
    for (const Sequence& sequence : ensemble.sequences) {
      for (std::size_t i = 1; i < sequence.visits.size(); ++i)
        apart[sequence.visits[i - 1].state].add(sequence.run == run ? 1 : 0, sequence.visits[i].state);
    }
    odd = 0;
    for (const auto& [state, table] : apart) odd += table.test().statistic;
  }
  const bool belong = !differ_in_moves && !differ_in_times;
  return diagnosis::Kinship{std::min(2 * std::min(by_moves.chance(), by_times), 1.0), belong,
                            belong ? "" : ensemble.runs[heaviest(oddness)]};
}

}  // namespace culprit::models
