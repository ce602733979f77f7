#pragma once

#include "analysis/replay/windows.hpp"

namespace culprit::analysis {

/// What an MPI call's own time is mostly for.
enum class Transfer : std::uint8_t { none, latency, volume };

/// A gap and the call after it, reduced to what the replay needs. The members are in the order in which they happen.
struct Step {
  LocationId location;
  Ns gap_middle = 0;
  Ns work = 0;  ///< CPU time, in four parts.
  Ns spin = 0;
  Ns sync = 0;
  Ns faults = 0;
  Ns unseen = 0;
  Gate gathers = 0;
  Gate opens = 0;
  Ns lag = 0;  ///< Waiting whose cause is known only as a sum, and so cannot be replayed.
  Gate passes = 0;
  Ns call_cpu = 0;
  Ns call_blocked = 0;

  Parts parts;
  Call call;
  Ns wait_cpu = 0;  ///< Spent spinning in the call, which the replay leaves out.
  ObjectId via;     ///< Through which it passes. For a call with several dependencies, that need not be its own.
  Transfer transfer = Transfer::none;
  bool exclusive = false;
  bool under_lock = false;  ///< Set by the replay: the location holds a contended lock.
};

using Steps = Table<LocationId, Column<Step>>;

/// A host's cores couple all its locations, so their steps come together on the first partition.
Steps gather_steps(Partition& partition, const Window& window);

/// For an imported trace, also on the first partition: each step is the sum of a location's like calls over the run.
Steps gather_sums(Partition& partition);

}  // namespace culprit::analysis
