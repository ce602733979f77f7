#pragma once

// Writes the account of a lane that has CPU times.

#include "analysis/partition.hpp"

namespace culprit::analysis {

/// How a gap or a call was spent, as the kernel's counts tell it. The rest of it was spent runnable, with no core.
struct Span {
  Ns cpu = 0;
  Ns blocked = 0;
  Ns faults = 0;  ///< A part of `cpu`.
};

/// Fills in the lane's gap times and call times, once its waits are listed. A local pass.
void split_time(const Trace& trace, const Settings& settings, Lane& lane);

/// The part of that which divides the CPU time between calls. `spans` are those of the gaps before each call and after
/// the last, and `system` is the time in the kernel that neither faults nor calls account for.
void split_gaps(const Column<Span>& spans, Ns system, Ns sample_price, Lane& lane);

}  // namespace culprit::analysis
