#pragma once

// The account of all calls, summed over the run. Proposers read this and the profiles, and never a single call, so it
// does not matter to them whether the run is replayed whole or in windows.

#include "analysis/accounting/segments.hpp"

namespace culprit::analysis {

/// What an MPI call's own time is mostly for.
enum class Transfer : std::uint8_t { none, latency, volume };

inline Transfer transfer_of(const Settings& settings, const Call& call, std::uint64_t bytes, Activity activity) {
  if (activity != Activity::transfer || call.rest != Rest::usual) return Transfer::none;
  return settings.is_small(bytes, call.count) ? Transfer::latency : Transfer::volume;
}

/// One location's calls that are alike in their stack, object, action and purpose.
struct CallTotal {
  LocationId location;
  Call call;  ///< What they have in common. It begins with the first and ends with the last, and `bytes` is their sum.
  Transfer transfer = Transfer::none;
  std::int64_t count = 0;
  Ns waited = 0;
  Ns idle = 0;
  CallTime time;
  Ns sampled_sync = 0;       ///< In the gaps before them: calls that were too cheap to time.
  Ns held = 0;               ///< For releases: the time with the lock, exclusively and without being pre-empted.
  std::int64_t renewed = 0;  ///< Awaits after which the location did nothing but wait on the same object again.
  Ns waited_at_once = 0;     ///< In awaits that it went into straight after waking or starting another location.

  /// MPI and OpenMP spin while they wait for one another.
  [[nodiscard]] Ns polling() const {
    return call.paradigm == Paradigm::threads ? 0 : portion(time.wait_cpu, waited, waited + idle);
  }
  /// Their time after the wait. Measuring them would go with them.
  [[nodiscard]] Ns own_time() const { return time.on_core + time.off_core + time.measuring; }
  [[nodiscard]] bool blocks() const { return time.activity == Activity::io || time.activity == Activity::sleep; }
};

struct LockTotals {
  Ns waited = 0;
  Ns held = 0;
  Ns overhead = 0;
  Ns sampled = 0;  ///< Overhead between the timed calls, which only samples show.
  std::int64_t takings = 0;
  std::map<LocationId, Ns> holders;
  std::map<StackId, Ns> blocking;  ///< I/O and sleep while it was held.
  bool is_folded = false;
  bool is_contended = false;
  bool spins = false;
  bool has_readers = false;
};

struct Totals {
  std::vector<CallTotal> calls;  ///< In order of location.
  std::map<ObjectId, LockTotals> locks;
};

/// The result is on the first partition.
Totals gather_totals(Partition& partition);

}  // namespace culprit::analysis
