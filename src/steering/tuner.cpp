#include "steering/tuner.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

namespace culprit::steering {
namespace {

constexpr int most_rounds = 4;
constexpr int even_steps = 6;
/// A wide axis gets no more steps than this, since each costs a trial.
constexpr double most_doublings = 10;
/// A setting that scores less than this share of the best is too poor for noise to explain.
constexpr double hopeless_share = 0.25;
constexpr std::size_t sure_repeats = 4;
/// Neighbours that are nearer than this share of their value count as the same.
constexpr double finest_step = 0.04;
/// From this many trials on, the worst is dropped as a bad moment of the machine's.
constexpr double least_scores_to_trim = 3;
/// Over more than this factor, even steps would pass over all the small values.
constexpr double wide_span = 8;
/// A range of whole numbers that is this short can be tried in full.
constexpr double most_whole_steps = 16;
/// One poor score may be noise, but this many falls in a row end the search in that direction.
constexpr int falls_to_give_up = 2;
/// A score that is lower by less than this share may be level.
constexpr double least_fall = 0.1;
/// The finest step on a narrow axis, as a share of its range, which is usually larger than its values.
constexpr double finest_range_step = finest_step / 4;
/// A move of two knobs together changes a wide one by this factor, enough to show above noise.
constexpr double diagonal_factor = 1.5;
/// It changes a narrow one by one part in this many of its range.
constexpr double diagonal_steps_in_range = 10;
/// So many of the best settings are tried again, since noise may have put them in the wrong order.
constexpr std::ptrdiff_t finalists = 4;

/// Disturbances mostly make a trial worse, so of three or more the worst is left out.
double score_of(const std::vector<double>& scores) {
  const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
  const auto count = static_cast<double>(scores.size());
  return count < least_scores_to_trim ? sum / count : (sum - std::ranges::min(scores)) / (count - 1);
}

/// Whether it spans so many doublings that its small values need steps of their own.
bool is_wide(const Axis& axis) {
  return axis.low >= 0 && (axis.low > 0 || axis.is_whole) && axis.high > wide_span * (axis.low > 0 ? axis.low : 1);
}

double fit(const Axis& axis, double value) {
  return std::clamp(axis.is_whole ? std::round(value) : value, axis.low, axis.high);
}

std::set<double> grid_of(const Axis& axis) {
  std::set<double> values;
  const int steps = axis.is_whole && axis.high - axis.low <= most_whole_steps
                        ? std::max(static_cast<int>(axis.high - axis.low), 1)
                        : even_steps;
  for (int step = 0; step <= steps; ++step) values.insert(fit(axis, axis.low + (axis.high - axis.low) * step / steps));
  if (!is_wide(axis)) return values;
  const double first = axis.low > 0 ? axis.low : 1;
  const int doublings = static_cast<int>(std::min(std::ceil(std::log2(axis.high / first)), most_doublings));
  for (int step = 0; step < doublings; ++step)
    values.insert(fit(axis, first * std::pow(axis.high / first, 1.0 * step / doublings)));
  return values;
}

}  // namespace

std::optional<std::pair<Setting, double>> Tuner::best() const {
  const auto top = std::ranges::max_element(scores_, {}, [](const auto& entry) { return score_of(entry.second); });
  return top == scores_.end() ? std::nullopt : std::optional(std::pair(top->first, score_of(top->second)));
}

int Tuner::trials() const {
  std::size_t count = 0;
  for (const auto& [setting, scores] : scores_) count += scores.size();
  return static_cast<int>(count);
}

void Tuner::measure(const Setting& setting) {
  const auto leader = best();
  const double score = trial_(setting, leader ? std::optional(leader->second) : std::nullopt);
  scores_[setting].push_back(score);
}

bool Tuner::explore(const Setting& setting) {
  if (scores_.contains(setting)) return false;
  measure(setting);
  return true;
}

Setting Tuner::confirm_leader(std::size_t repeats) {
  for (;;) {
    Setting leader = best().value_or(std::pair<Setting, double>()).first;
    if (scores_.at(leader).size() >= repeats) return leader;
    measure(leader);
  }
}

/// Outward from the leader, and not further down a steep slope: a very bad setting can hold the program for seconds.
void Tuner::scan(std::size_t knob) {
  Setting setting = confirm_leader(1);
  const std::set<double> grid = grid_of(axes_[knob]);
  const double first = score_of(scores_.at(setting));
  const auto split = grid.upper_bound(setting[knob]);
  for (const std::vector<double>& side :
       {std::vector(std::make_reverse_iterator(split), grid.rend()), std::vector(split, grid.end())}) {
    double before = first;
    int falls = 0;
    for (auto value = side.begin(); value != side.end() && falls < falls_to_give_up; ++value) {
      setting[knob] = *value;
      explore(setting);
      const double score = score_of(scores_.at(setting));
      const double top = best().value_or(std::pair(setting, score)).second;
      const bool is_poor = top > 0 ? score < top * hopeless_share : score < top / hopeless_share;
      falls = is_poor && score <= before - least_fall * std::abs(before) ? falls + 1 : 0;
      before = score;
    }
  }
}

void Tuner::close_in(std::size_t knob) {
  const Axis& axis = axes_[knob];
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    Setting setting = confirm_leader(2);
    const double centre = setting[knob];
    std::array<double, 2> sides{axis.low, axis.high};
    for (const auto& [other, scores] : scores_) {
      setting[knob] = other[knob];
      if (setting == other && other[knob] < centre) sides[0] = std::max(sides[0], other[knob]);
      if (setting == other && other[knob] > centre) sides[1] = std::min(sides[1], other[knob]);
    }
    const double finest = is_wide(axis) ? finest_step * centre : finest_range_step * (axis.high - axis.low);
    for (const double side : sides) {
      setting[knob] = fit(axis, is_wide(axis) && side * centre > 0 ? std::sqrt(side * centre) : (side + centre) / 2);
      if (std::abs(side - centre) > finest) has_moved |= explore(setting);
    }
  }
}

/// Along a ridge, no knob gains by moving alone.
void Tuner::move_diagonally() {
  const auto moved = [&](std::size_t knob, double value, int way) {
    const Axis& axis = axes_[knob];
    const double step = is_wide(axis) ? value * std::abs(std::pow(diagonal_factor, way) - 1)
                                      : (axis.high - axis.low) / diagonal_steps_in_range;
    return fit(axis, value + way * (axis.is_whole ? std::max(step, 1.0) : step));
  };
  for (Setting centre; centre != confirm_leader(2);) {
    centre = confirm_leader(2);
    for (std::size_t first = 0; first + 1 < axes_.size(); ++first) {
      for (std::size_t second = first + 1; second < axes_.size(); ++second) {
        for (const int way : {0, 1, 2, 3}) {
          Setting setting = centre;
          setting[first] = moved(first, centre[first], way / 2 * 2 - 1);
          setting[second] = moved(second, centre[second], way % 2 * 2 - 1);
          explore(setting);
        }
      }
    }
  }
}

void Tuner::search(Setting start) {
  for (std::size_t knob = 0; knob < axes_.size(); ++knob) start[knob] = fit(axes_[knob], start[knob]);
  measure(start);
  for (std::size_t knob = 0; knob < axes_.size(); ++knob) scan(knob);
  Setting before;
  for (int round = 0; round < most_rounds && before != confirm_leader(2); ++round) {
    before = confirm_leader(2);
    if (axes_.size() > 1) move_diagonally();
    for (std::size_t knob = 0; knob < axes_.size(); ++knob) close_in(knob);
    confirm_leader(sure_repeats);
  }
  // A good setting may have had its one trial at a bad moment.
  std::multimap<double, Setting, std::greater<>> order;
  for (const auto& [setting, scores] : scores_) order.emplace(score_of(scores), setting);
  for (auto next = order.begin(); next != order.end() && std::distance(order.begin(), next) < finalists; ++next) {
    while (scores_[next->second].size() < sure_repeats - 1) measure(next->second);
  }
  confirm_leader(sure_repeats);
}

}  // namespace culprit::steering
