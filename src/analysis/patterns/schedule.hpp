#pragma once

// Re-scheduling: jobs start as soon as those before them and a slot allow, whatever order the run had.

#include <functional>

#include "analysis/patterns/flow.hpp"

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

/// How to turn a flow into a schedule. What is left empty keeps things as they were.
struct Rescheduling {
  std::function<Ns(Place)> time_of;
  std::function<bool(const Handoff&)> holds;
  /// Each burst is cut into this many, which hand over one by one. Below 1, several hand over together.
  double parts = 1;
  int slots = 0;  ///< In place of the flow's.
};

/// The time that the flow takes if its calls cost nothing.
Ns reschedule(const Flow& flow, const Rescheduling& how);

}  // namespace culprit::analysis
