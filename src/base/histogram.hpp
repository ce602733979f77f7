#pragma once

#include <cmath>
#include <map>

#include "base/statistics.hpp"
#include "base/units.hpp"

namespace culprit {

/// Counts of durations, in buckets that are 2% wide. Unlike percentiles, histograms add up.
struct Histogram {
  static constexpr double buckets_per_doubling = 32;

  std::map<int, double> counts;

  void add(Ns duration) {
    counts[static_cast<int>(std::lround(std::log2(std::max<Ns>(duration, 1)) * buckets_per_doubling))] += 1;
  }

  /// 0 if it is empty.
  [[nodiscard]] double quantile_s(double share) const {
    for (double left = share * total(counts); const auto& [bucket, count] : counts) {
      if ((left -= count) <= 0) return std::exp2(bucket / buckets_per_doubling) / second;
    }
    return 0;
  }
};

}  // namespace culprit
