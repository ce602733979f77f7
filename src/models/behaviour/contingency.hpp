#pragma once

#include <cstddef>
#include <map>

namespace culprit::models {

/// Counts of outcomes under conditions.
class Contingency {
 public:
  void add(std::size_t condition, std::size_t outcome, double count = 1) { counts_[{condition, outcome}] += count; }

  /// The likelihood-ratio test that outcomes do not depend on conditions. Such tests add up.
  struct Test {
    double statistic = 0;
    double freedom = 0;
    double count = 0;

    void operator+=(const Test& other);
    [[nodiscard]] double chance() const;
    /// In nats for each count.
    [[nodiscard]] double information() const { return count > 0 ? (statistic - freedom) / 2 / count : 0; }
  };
  [[nodiscard]] Test test() const;

 private:
  std::map<std::pair<std::size_t, std::size_t>, double> counts_;
};

}  // namespace culprit::models
