#include "models/behaviour/phases.hpp"

#include <cmath>
#include <numeric>

#include "base/statistics.hpp"

namespace culprit::models {
namespace {

constexpr std::size_t visits_in_window = 12;
constexpr std::size_t fewest_windows = 6;
constexpr std::size_t most_windows = 200;
constexpr std::size_t most_kinds = 16;
/// What lasts for less of the run, or for a single window, is a hiccup.
constexpr std::size_t most_phases = 25;
/// Neighbouring phases differ in at least this share of their time.
constexpr double least_change = 0.15;
/// A boundary must explain this many times the noise in a window, for each doubling of their number.
constexpr double boundary_price = 4;
/// This decile of the steps between windows is their noise: the larger ones may be boundaries.
constexpr std::size_t noise_tenths = 7;
/// Without a floor, a run with no noise would get its boundaries for nothing.
constexpr double least_window_noise = 1e-4;
/// In a run of fewer of the shortest phases than this, each may be real and no mere transition.
constexpr std::size_t least_run_over_transition = 8;

using Shares = std::vector<double>;

double squared_distance(const Shares& one, const Shares& other) {
  return std::inner_product(one.begin(), one.end(), other.begin(), 0.0, std::plus(),
                            [](double a, double b) { return (a - b) * (a - b); });
}

class Sums {
 public:
  explicit Sums(const Windows& windows) : sums_(1, Shares(windows.front().size())) {
    for (const Shares& window : windows) {
      squares_.push_back(squares_.back() + std::inner_product(window.begin(), window.end(), window.begin(), 0.0));
      Shares sum = sums_.back();
      std::ranges::transform(sum, window, sum.begin(), std::plus());
      sums_.push_back(std::move(sum));
    }
  }

  [[nodiscard]] Shares mean(std::size_t from, std::size_t to) const {
    Shares shares(sums_[to].size());
    for (std::size_t i = 0; i < shares.size(); ++i)
      shares[i] = (sums_[to][i] - sums_[from][i]) / static_cast<double>(to - from);
    return shares;
  }
  [[nodiscard]] double scatter(std::size_t from, std::size_t to) const {
    return squares_[to] - squares_[from] - squared_distance(sums_[to], sums_[from]) / static_cast<double>(to - from);
  }

 private:
  Windows sums_;
  std::vector<double> squares_{0};
};

void join_alike(const Sums& sums, std::vector<std::size_t>& bounds) {
  while (bounds.size() > 2) {
    std::map<std::size_t, double> likeness;
    for (std::size_t i = 1; i + 1 < bounds.size(); ++i) {
      const Shares one = sums.mean(bounds[i - 1], bounds[i]);
      const Shares other = sums.mean(bounds[i], bounds[i + 1]);
      for (std::size_t kind = 0; kind < one.size(); ++kind) likeness[i] -= std::abs(one[kind] - other[kind]) / 2;
    }
    if (-likeness[heaviest(likeness)] >= least_change) return;
    bounds.erase(bounds.begin() + static_cast<std::ptrdiff_t>(heaviest(likeness)));
  }
}

}  // namespace

void spread(Windows& windows, std::size_t kind, double from, double to, double amount) {
  const auto window_of = [&](double time) {
    return static_cast<std::size_t>(std::clamp(time, 0.0, static_cast<double>(windows.size() - 1)));
  };
  if (window_of(from) >= window_of(to)) windows[window_of(from)][kind] += amount;
  for (std::size_t i = window_of(from); window_of(from) < window_of(to) && i <= window_of(to); ++i) {
    const auto begin = static_cast<double>(i);
    windows[i][kind] += amount * (std::min(to, begin + 1) - std::max(from, begin)) / (to - from);
  }
}

std::vector<std::size_t> divide_into_phases(Windows windows) {
  const std::size_t count = windows.size();
  if (count < fewest_windows) return {0, count};
  for (Shares& window : windows) {
    const double all = std::accumulate(window.begin(), window.end(), 0.0);
    for (double& share : window) share = all > 0 ? share / all : 0;
  }
  // Steps between windows are noise, but for the few at boundaries.
  std::vector<double> steps;
  for (std::size_t i = 2; i < count; ++i) steps.push_back(squared_distance(windows[i], windows[i - 2]) / 2);
  std::ranges::sort(steps);
  const double price = boundary_price * std::log2(static_cast<double>(count)) *
                       std::max(steps[steps.size() * noise_tenths / 10], least_window_noise);

  const std::size_t shortest_phase = std::max<std::size_t>(count / most_phases, 2);
  const Sums sums(windows);
  std::vector<std::pair<double, std::size_t>> best(count + 1, {std::numeric_limits<double>::infinity(), 0});
  best[0].first = 0;
  for (std::size_t to = shortest_phase; to <= count; ++to) {
    for (std::size_t from = 0; from + shortest_phase <= to; ++from)
      best[to] = std::min(best[to], std::pair(best[from].first + sums.scatter(from, to) + price, from));
  }
  std::vector<std::size_t> bounds{count};
  while (bounds.front() > 0) bounds.insert(bounds.begin(), best[bounds.front()].second);
  join_alike(sums, bounds);
  // The shortest kind of phase, between two others, is only the windows in which the one turns into the other.
  for (std::size_t i = 1; i + 2 < bounds.size(); ++i) {
    if (bounds[i + 1] - bounds[i] > shortest_phase || count < least_run_over_transition * shortest_phase) continue;
    bounds.erase(bounds.begin() + static_cast<std::ptrdiff_t>(i));
    bounds[i] -= shortest_phase / 2;
  }
  join_alike(sums, bounds);
  return bounds;
}

std::vector<Ns> find_phases(const Ensemble& ensemble) {
  const auto [from, to] = ensemble.span();
  if (to <= from) return {from, to};
  const std::size_t count =
      std::min(ensemble.visit_count() / ensemble.sequences.size() / visits_in_window, most_windows);
  if (count < fewest_windows) return {from, to};
  std::vector<std::size_t> kinds(ensemble.states().size());
  for (std::size_t rank = 0; const auto& [state, time] : ensemble.ranked_times())
    kinds[state] = std::min(rank++, most_kinds - 1);
  Windows windows(count, Shares(most_kinds));
  const auto place_of = [&, first = from, last = to](Ns time) {
    return ratio(time - first, last - first) * static_cast<double>(count);
  };
  for (const Sequence& sequence : ensemble.sequences) {
    for (std::size_t i = 0; i < sequence.visits.size(); ++i)
      spread(windows, kinds[sequence.visits[i].state], place_of(sequence.visits[i].begin), place_of(sequence.end_of(i)),
             to_seconds(sequence.holding(i)));
  }
  std::vector<Ns> bounds;
  for (const std::size_t window : divide_into_phases(std::move(windows)))
    bounds.push_back(from + portion(to - from, static_cast<Ns>(window), static_cast<Ns>(count)));
  return bounds;
}

}  // namespace culprit::models
