#pragma once

// Time by why, where and when, from which a metric can be read for any focus. The analysis is listed as Costs, a
// CostTable sums those into bins of time, and the solver's hypotheses each read it through a Focus.

#include <array>
#include <functional>

#include "analysis/result.hpp"

namespace culprit::analysis {

enum class Metric : std::uint8_t { cpu, faults, io, sleep, lock, barrier, message, handoff };
inline constexpr std::array metric_names{"cpu", "faults", "io", "sleep", "lock", "barrier", "message", "handoff"};

/// One sample, slice or call, or the sum of a folded one's.
struct Cost {
  Metric metric = Metric::cpu;
  LocationId location;
  StackId stack;
  ObjectId object;
  Ns begin = 0;
  Ns end = 0;
  Ns time = 0;
  std::int64_t calls = 0;
};

/// The analysis must have listed its waits. A wait by which nothing is lost has no cost.
void for_each_cost(const Trace& trace, const Analysis& analysis, const std::function<void(const Cost&)>& visit);

/// What is left out means anywhere.
struct Focus {
  FunctionId function;
  LocationId location;
  ObjectId object;
};

/// Costs summed into equal bins of time.
class CostTable {
 public:
  static constexpr std::size_t bins = 128;
  using Series = std::array<Ns, bins>;
  /// As bits by Metric.
  using Metrics = unsigned;

  CostTable(const Trace& trace, const Analysis& analysis);

  [[nodiscard]] Series series(Metrics metrics, const Focus& focus) const;
  /// The time in each of the resources on one axis.
  template <class Resource>
  [[nodiscard]] std::map<Resource, Ns> split(Metrics metrics, const Focus& focus, Resource Focus::* axis) const {
    std::map<Resource, Ns> times;
    for (const Row& row : rows_) {
      if (row.place.*axis && matches(row, metrics, focus)) times[row.place.*axis] += row.total;
    }
    return times;
  }

 private:
  struct Row {
    Metric metric;
    Focus place;
    Ns total = 0;
    Series series{};
  };
  static bool matches(const Row& row, Metrics metrics, const Focus& focus);

  std::vector<Row> rows_;
};

/// Quartz's normalised time: each stack's work, divided at every moment by the number of locations that were working.
/// With it, the plain time.
std::map<StackId, std::pair<Ns, Ns>> weigh_by_concurrency(const Trace& trace, const Analysis& analysis);

}  // namespace culprit::analysis
