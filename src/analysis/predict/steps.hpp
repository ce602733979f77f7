#pragma once

// The run, reduced to what the simulator needs: for each location, a list of steps.

#include "analysis/accounting/totals.hpp"
#include "analysis/predict/windows.hpp"

namespace culprit::analysis {

/// A dependency that many calls can share: it is passed once it has been opened often enough. 0 is none.
using Gate = std::uint32_t;

/// What many steps have in common.
struct StepShape {
  StackId stack;
  ObjectId object;
  ObjectId via;  ///< Through which it passes. For a call with several dependencies, that need not be its own.
  std::uint32_t count = 0;
  Action action = Action::idle;
  Paradigm paradigm = Paradigm::threads;
  Activity activity = Activity::idle;  ///< Of the call after its wait.
  Transfer transfer = Transfer::none;
  bool folded = false;
  bool open_ended = false;
  bool wakes_all = false;
  bool is_idle = false;        ///< Its wait is for nothing in the trace.
  bool is_deadline = false;    ///< It timed out after most of the run, and so says how long that is.
  bool is_rendezvous = false;  ///< A barrier that the program built from a condition or a futex.
  bool is_exclusive = false;   ///< It begins or ends a hold that keeps others out.

  [[nodiscard]] bool blocks() const { return activity == Activity::io || activity == Activity::sleep; }
  [[nodiscard]] bool is_overhead() const { return activity == Activity::sync || activity == Activity::transfer; }
};

/// A gap and the call after it. A call with several dependencies takes a step for each. The time that measuring took is
/// left out, so a replay is of the program alone.
struct Step {
  Ns begin = 0;  ///< Of the call, as it was recorded.
  Ns ready = 0;  ///< It waited until then.
  Ns end = 0;

  // In the order in which they happen.
  Ns cpu = 0;
  float kernel_share = 0, fault_share = 0, spin_share = 0, sync_share = 0;  ///< Of `cpu`. The rest is the user's.
  Ns blocked = 0;
  Gate opens = 0;
  Gate passes = 0;
  Ns lag = 0;  ///< Waiting that no gate and no lock reproduces. It comes between opening and passing.
  Ns call_cpu = 0;
  Ns call_blocked = 0;

  std::uint32_t shape = 0;
  std::uint32_t held = 0;  ///< The number of the set of locks that the location holds. 0 is the empty set.

  /// The gap's CPU time that was the program's own work.
  [[nodiscard]] Ns work() const { return cpu - scaled(cpu, spin_share + sync_share); }
};
static_assert(sizeof(Step) <= 96, "A long run has millions.");

/// The steps of one window.
struct Script {
  Window window;
  Table<LocationId, Column<Step>> steps;
  std::vector<std::uint32_t> gate_needs;  ///< How often each gate must be opened.
};

struct Steps {
  std::vector<StepShape> shapes;
  std::vector<Script> scripts;
};

/// A host's cores couple all its locations, so their steps come together on the first partition.
Steps gather_steps(Partition& partition, const std::vector<Window>& windows);

}  // namespace culprit::analysis
