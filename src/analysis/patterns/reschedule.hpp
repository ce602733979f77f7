#pragma once

// A flow as a schedule, in which a pattern can try other numbers of workers and other sizes of block.

#include <functional>

#include "analysis/patterns/flow.hpp"
#include "analysis/predict/schedule.hpp"

namespace culprit::analysis {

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
