#include "models/scaling/study.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "base/parallel.hpp"
#include "base/statistics.hpp"
#include "base/units.hpp"
#include "models/scaling/fit.hpp"

namespace culprit::models {
namespace {

using diagnosis::Law;
using diagnosis::Scaling;

constexpr std::size_t enough_values = 5;
/// Beyond this multiple of the largest measured value, a law is a guess.
constexpr double farthest_reach = 4;
/// A law that misses its own points by this share gets a warning.
constexpr double poor_error = 0.1;
/// So does a prediction whose interval is wider than this share of it.
constexpr double wide_interval = 0.5;
/// One must be this much larger than another to take over from it.
constexpr double clear_lead = 1.05;
constexpr int takeover_steps = 200;
constexpr int curve_steps = 32;
constexpr std::size_t most_curves = 5;
constexpr std::size_t most_drawn = 60;

std::set<double> values_of(const Measurements& measurements, std::size_t parameter) {
  std::set<double> values;
  for (const Series& series : measurements.series) {
    for (const auto& [at, repeats] : series.values) values.insert(at[parameter]);
  }
  return values;
}

diagnosis::Prediction predict(const Choice& choice, const Point& at, bool is_never_negative, Law& law) {
  const Fit& best = choice.fits.front();
  const double width = prediction_width(choice.samples, best, at, choice.noise);
  diagnosis::Prediction one{at, best.at(at), best.at(at) - width, best.at(at) + width};
  for (const Fit& rival : choice.fits)
    std::tie(one.low, one.high) = std::pair(std::min(one.low, rival.at(at)), std::max(one.high, rival.at(at)));
  const std::string place = fmt::format("{:g}", fmt::join(at, ", "));
  if (!std::isfinite(one.low + one.high)) {
    law.warnings.push_back(fmt::format("It has no value at {}.", place));
  } else if (is_never_negative && one.value < 0) {
    law.warnings.push_back(fmt::format("It falls below zero before {}, so it cannot hold that far.", place));
  } else if (one.high - one.low > wide_interval * std::abs(one.value)) {
    law.warnings.push_back(fmt::format(
        "The data cannot carry a prediction at {}: laws that fit them about as well differ widely there.", place));
  }
  if (is_never_negative && one.value >= 0) one.low = std::max(one.low, 0.0);
  return one;
}

Law describe(const Measurements& measurements, const Series& series, const Choice& choice,
             const std::vector<Point>& points) {
  const Fit& best = choice.fits.front();
  Law law{series.name, series.group, best.formula(measurements.parameters)};
  if (std::isfinite(best.error)) law.error = best.error;
  bool is_never_negative = true;
  for (const auto& [at, values] : series.values) {
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    law.measured.push_back(
        {at, (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2, sorted.front(), sorted.back()});
    is_never_negative &= law.measured.back().low >= 0;
  }
  if (choice.regime_from)
    law.warnings.push_back(
        fmt::format("It follows another law below {} = {:g}. This one rests on the points from there on.",
                    measurements.parameters[0], *choice.regime_from));
  if (law.error > poor_error)
    law.warnings.push_back(
        fmt::format("No law fits well: this one misses left-out points by {}. Repeat more, or measure more sizes.",
                    format_share(best.error)));
  for (const Point& at : points) law.predictions.push_back(predict(choice, at, is_never_negative, law));
  return law;
}

/// In equal ratios, where there are ratios.
double part_way(double from, double to, double part) {
  return from > 0 ? from * std::pow(to / from, part) : from + (to - from) * part;
}

/// Along each parameter, through the predictions and the largest of the measured settings of the others.
void draw_curves(const Choice& choice, Law& law) {
  const bool is_never_negative = std::ranges::all_of(law.measured, [](const auto& one) { return one.low >= 0; });
  std::vector<diagnosis::Prediction> all(law.predictions);
  all.insert(all.end(), law.measured.rbegin(), law.measured.rend());
  for (std::size_t parameter = 0; parameter < all.front().at.size(); ++parameter) {
    const auto [first, last] = std::ranges::minmax(all, {}, [&](const auto& one) { return one.at[parameter]; });
    std::set<Point> settings;
    for (const diagnosis::Prediction& through : all) {
      Point at = through.at;
      at[parameter] = 0;
      if (first.at[parameter] == last.at[parameter] || settings.size() == most_curves || !settings.insert(at).second)
        continue;
      diagnosis::Curve& curve = law.curves.emplace_back(diagnosis::Curve{parameter});
      Law unheeded;
      for (int step = 0; step <= curve_steps; ++step) {
        at[parameter] = part_way(first.at[parameter], last.at[parameter], 1.0 * step / curve_steps);
        curve.points.push_back(predict(choice, at, is_never_negative, unheeded));
      }
    }
  }
}

void find_takeovers(const Measurements& measurements, const std::vector<Choice>& choices, std::size_t parameter,
                    double reach, Scaling& scaling) {
  const std::set<double> values = values_of(measurements, parameter);
  std::map<std::string, std::vector<std::size_t>> groups;
  for (std::size_t i = 0; i < choices.size(); ++i) groups[measurements.series[i].group].push_back(i);
  const double from = *values.begin();
  const bool is_whole = std::ranges::all_of(values, [](double value) { return value == std::floor(value); });
  for (const auto& [group, members] : groups) {
    Point at = largest_point(measurements);
    std::optional<std::size_t> leader;
    for (int step = 0; step <= takeover_steps && values.size() > 1 && group != "wall"; ++step) {
      at[parameter] = part_way(from, reach, 1.0 * step / takeover_steps);
      if (is_whole) at[parameter] = std::round(at[parameter]);
      std::map<std::size_t, double> sizes;
      for (const std::size_t i : members) sizes[i] = choices[i].fits.front().at(at);
      const std::size_t largest = heaviest(sizes);
      if ((members.size() < 2 && group != "loss") || sizes[largest] <= 0 ||
          (leader && sizes[largest] <= sizes[*leader] * clear_lead))
        continue;
      scaling.takeovers.push_back({group, measurements.parameters[parameter], at[parameter],
                                   leader ? measurements.series[*leader].name : "", measurements.series[largest].name,
                                   at[parameter] <= *values.rbegin()});
      leader = largest;
    }
  }
}

}  // namespace

Point largest_point(const Measurements& measurements) {
  Point point;
  for (std::size_t i = 0; i < measurements.parameters.size(); ++i)
    point.push_back(*values_of(measurements, i).rbegin());
  return point;
}

Scaling study_scaling(const Measurements& measurements, const std::vector<Point>& points, bool takes_median,
                      bool draws_curves) {
  Scaling scaling{.parameters = measurements.parameters};
  std::vector<Choice> choices(measurements.series.size());
  scaling.laws.resize(choices.size());
  for_each_on_cores(choices.size(), [&](std::size_t i) {
    choices[i] = choose_law(measurements.series[i], takes_median);
    scaling.laws[i] = describe(measurements, measurements.series[i], choices[i], points);
    if (draws_curves && i < most_drawn) draw_curves(choices[i], scaling.laws[i]);
  });
  for (std::size_t i = 0; i < measurements.parameters.size(); ++i) {
    const std::string& name = measurements.parameters[i];
    const std::set<double> values = values_of(measurements, i);
    double farthest = *values.rbegin();
    for (const Point& at : points) farthest = std::max(farthest, at[i]);
    if (values.size() < enough_values)
      scaling.warnings.push_back(
          fmt::format("{} has only {} value{}, and it takes about {} to tell laws apart. Measure more.", name,
                      values.size(), values.size() == 1 ? "" : "s", enough_values));
    if (farthest > farthest_reach * *values.rbegin() && *values.rbegin() > 0)
      scaling.warnings.push_back(
          fmt::format("{} = {:g} is {:.3g} times the largest that was measured, and costs that are too small to see "
                      "there may rule by then. Measure closer to it.",
                      name, farthest, farthest / *values.rbegin()));
    find_takeovers(measurements, choices, i, std::max(farthest, farthest_reach * *values.rbegin()), scaling);
  }
  return scaling;
}

}  // namespace culprit::models
