#include "steering/tuner.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace culprit::steering {
namespace {

/// How good the setting is that a search with noisy trials ends at.
double tune(const std::vector<Axis>& axes, const std::function<double(const Setting&)>& truth, unsigned seed,
            int most_trials) {
  std::mt19937 dice(seed);
  std::normal_distribution<double> noise(1, 0.03);
  Tuner tuner(axes, [&](const Setting& setting, std::optional<double> /*to_beat*/) {
    for (std::size_t i = 0; i < axes.size(); ++i) EXPECT_TRUE(setting[i] >= axes[i].low && setting[i] <= axes[i].high);
    return truth(setting) * noise(dice);
  });
  tuner.search(Setting(axes.size(), 1));
  EXPECT_LE(tuner.trials(), most_trials);
  return truth(tuner.best().value_or(std::pair(Setting(axes.size()), 0)).first);
}

TEST(Tuner, FindsAPeakAnywhereInAWideRange) {
  for (const double peak : {1, 3, 24, 100, 333, 700, 1024})
    EXPECT_GT(
        tune(
            {{1, 1024}}, [&](const Setting& at) { return 1 / (1 + 2 * std::abs(std::log(at[0] / peak))); }, peak, 70),
        0.9)
        << peak;
}

TEST(Tuner, FollowsARidge) {
  const auto ridge = [](const Setting& at) {
    return 1 / (1 + std::pow(std::log(at[0] / at[1]), 2) + 0.1 * std::pow(std::log(at[0] * at[1] / 900), 2));
  };
  EXPECT_GT(tune({{1, 256}, {1, 256}}, ridge, 1, 250), 0.9);
}

TEST(Tuner, TakesFractionsAndARangeOfOneValue) {
  EXPECT_GT(
      tune({{-1, 1, false}, {4, 4}}, [](const Setting& at) { return 1 - std::abs(at[0] + 0.4) / 2; }, 1, 100), 0.93);
}

}  // namespace
}  // namespace culprit::steering
