#include "formats/clock_fit.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace culprit::formats {
namespace {

/// A fit that leaves this much room on each side says less than a synchronised time of day does.
constexpr double loose_ns = 200'000;
constexpr Ns roughest_guess = 5 * millisecond;
constexpr double unbounded = std::numeric_limits<double>::infinity();
/// A drift must win one part in this many of what it moves the clock by, or none is preferred.
constexpr double drift_tilt_divisor = 50;
/// Each step keeps two thirds of the range, so this many leave a few billionths of it.
constexpr int drift_search_steps = 48;

/// The correction at `time` must be at least, or at most, `limit`.
struct Bound {
  double time;
  double limit;
};

struct Bounds {
  std::vector<Bound> lower;
  std::vector<Bound> upper;

  /// The least and the most offset that go with a drift.
  [[nodiscard]] std::pair<double, double> offsets(double drift) const {
    std::pair range{-unbounded, unbounded};
    for (const Bound& bound : lower) range.first = std::max(range.first, bound.limit - drift * bound.time);
    for (const Bound& bound : upper) range.second = std::min(range.second, bound.limit - drift * bound.time);
    return range;
  }
  [[nodiscard]] double room(double drift) const {
    const auto [least, most] = offsets(drift);
    return most - least;
  }
};

/// The room is concave in the drift. Between equally good drifts, a slight tilt prefers the smallest.
double best_drift(const Bounds& bounds, double span) {
  const auto merit = [&](double drift) { return bounds.room(drift) - std::abs(drift) * span / drift_tilt_divisor; };
  double low = -most_drift;
  double high = most_drift;
  for (int step = 0; step < drift_search_steps; ++step) {
    const double third = (high - low) / 3;
    if (merit(low + third) < merit(high - third)) {
      low += third;
    } else {
      high -= third;
    }
  }
  return (low + high) / 2;
}

ClockCorrection fit(const Bounds& bounds, Ns pivot, double span, Ns guess) {
  const auto [least, most] = bounds.offsets(0);
  if (most - least > 2 * loose_ns)
    return {pivot,
            std::llround(std::clamp(std::abs(guess) > roughest_guess ? static_cast<double>(guess) : 0.0, least, most))};
  const double drift = best_drift(bounds, span);
  const auto [low, high] = bounds.offsets(drift);
  return {pivot, std::llround((low + high) / 2), drift};
}

}  // namespace

std::vector<ClockCorrection> fit_clocks(const std::vector<Ns>& guesses, const std::vector<Precedence>& evidence) {
  const std::size_t hosts = guesses.size();
  std::vector<std::vector<const Precedence*>> about(hosts);
  for (const Precedence& one : evidence) {
    about[one.earlier_host].push_back(&one);
    about[one.later_host].push_back(&one);
  }
  std::vector<ClockCorrection> corrections(hosts);
  std::vector<bool> is_placed(hosts);
  // The next host to place is the one with the most evidence in both directions against those already placed.
  std::map<std::size_t, std::pair<std::size_t, std::size_t>> ties{{0, {}}};
  while (!ties.empty()) {
    const std::size_t host = std::ranges::max_element(ties, {}, [](const auto& tie) {
                               return std::min(tie.second.first, tie.second.second);
                             })->first;
    ties.erase(host);
    Bounds bounds;
    Ns first = std::numeric_limits<Ns>::max();
    Ns last = std::numeric_limits<Ns>::min();
    for (const Precedence* one : about[host]) {
      const Ns own = one->later_host == host ? one->later : one->earlier;
      first = std::min(first, own);
      last = std::max(last, own);
    }
    for (const Precedence* one : about[host]) {
      const bool is_later = one->later_host == host;
      const std::size_t other = is_later ? one->earlier_host : one->later_host;
      if (!is_placed[other]) {
        if (other != host) ++(is_later ? ties[other].first : ties[other].second);
        continue;
      }
      const Ns own = is_later ? one->later : one->earlier;
      (is_later ? bounds.lower : bounds.upper)
          .push_back({static_cast<double>(own - first),
                      static_cast<double>(corrections[other](is_later ? one->earlier : one->later) - own)});
    }
    if (host != 0) corrections[host] = fit(bounds, first, static_cast<double>(last - first), guesses[host]);
    is_placed[host] = true;
  }
  return corrections;
}

}  // namespace culprit::formats
