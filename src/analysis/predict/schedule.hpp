#pragma once

// Jobs that start as soon as those before them and a slot allow, whatever order the run had.

#include <vector>

#include "base/units.hpp"

namespace culprit::analysis {

class Schedule {
 public:
  using Job = std::uint32_t;
  static constexpr int any_number = -1;

  /// Returns the pool's number.
  int add_pool(int slots);
  Job add_job(Ns time, int pool = any_number);
  void add_order(Job before, Job after, Ns delay = 0) { orders_.push_back({before, after, delay, false}); }
  /// The second may start once the first has.
  void add_lead(Job before, Job after) { orders_.push_back({before, after, 0, true}); }

  /// When the last job ends.
  [[nodiscard]] Ns finish() const;

 private:
  struct Order {
    Job before;
    Job after;
    Ns delay;
    bool is_from_start;
  };
  class Runner;

  std::vector<int> slots_;
  std::vector<std::pair<Ns, int>> jobs_;
  std::vector<Order> orders_;
};

}  // namespace culprit::analysis
