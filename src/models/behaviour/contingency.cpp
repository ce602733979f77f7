#include "models/behaviour/contingency.hpp"

#include <cmath>

#include "base/statistics.hpp"
#include "models/distributions.hpp"

namespace culprit::models {

void Contingency::Test::operator+=(const Test& other) {
  statistic += other.statistic;
  freedom += other.freedom;
  count += other.count;
}

double Contingency::Test::chance() const { return chi_squared_tail(statistic, freedom); }

Contingency::Test Contingency::test() const {
  std::map<std::size_t, double> rows;
  std::map<std::size_t, double> columns;
  for (const auto& [cell, count] : counts_) {
    rows[cell.first] += count;
    columns[cell.second] += count;
  }
  Test test{0, (static_cast<double>(rows.size()) - 1) * (static_cast<double>(columns.size()) - 1), total(rows)};
  for (const auto& [cell, count] : counts_)
    test.statistic +=
        count > 0 ? 2 * count * std::log(count * test.count / rows[cell.first] / columns[cell.second]) : 0;
  return counts_.empty() ? Test() : test;
}

}  // namespace culprit::models
