#pragma once

#include "analysis/replay/fix.hpp"
#include "analysis/replay/steps.hpp"
#include "analysis/teams/teams.hpp"

namespace culprit::analysis {

struct LockTotals {
  Ns waited = 0;
  Ns held = 0;  ///< Exclusively, and without being pre-empted.
  Ns overhead = 0;
  std::int64_t takings = 0;
  bool is_folded = false;
  bool is_contended = false;
  bool spins = false;
  bool has_readers = false;
};

/// Runs the recorded steps again on a model of the cores that the run had. Runnable locations share the cores equally,
/// sleeping needs none, and contended locks are granted afresh in order of arrival.
class Replay {
 public:
  Replay(const Trace& trace, const Settings& settings, const Teams& teams, Table<LocationId, std::vector<Step>> steps);

  /// How long the run takes with the fix.
  [[nodiscard]] Ns time_with(const Fix& fix) const { return run(fix).end; }

  /// The wall time that the fix saves. It is scaled from the replay to the whole run.
  [[nodiscard]] Ns gain_of(const Fix& fix) const;

  /// How far the replay with no fix is from the run, as a share of the run.
  [[nodiscard]] double error() const { return span_ == 0 ? 0 : std::abs(1 - ratio(baseline_, span_)); }

  [[nodiscard]] double cores() const { return cores_; }
  [[nodiscard]] double cores_for(LocationId id) const { return host_cores_[trace_.process_of(id).host]; }
  /// How much longer the run was than its replay, in which waiting takes no core.
  [[nodiscard]] Ns slack() const { return span_ - baseline_; }
  [[nodiscard]] Ns baseline() const { return baseline_; }
  [[nodiscard]] const Table<LocationId, std::vector<Step>>& steps() const { return steps_; }
  [[nodiscard]] const std::map<ObjectId, LockTotals>& locks() const { return locks_; }

 private:
  struct Times {
    Ns end;
    Ns least;  ///< If the cores were never idle.
  };

  [[nodiscard]] Times run(const Fix& fix) const;
  void survey_locks(const Settings& settings);
  void number_gates();

  const Trace& trace_;
  Table<LocationId, std::vector<Step>> steps_;
  Table<LocationId, int> counts_;  ///< Whether the run lasts until it ends.
  std::map<ObjectId, LockTotals> locks_;
  std::vector<std::uint32_t> gate_needs_;
  Table<trace::HostId, double> host_cores_;
  double cores_ = 0;
  Ns span_ = 0;
  Ns baseline_ = 0;
};

}  // namespace culprit::analysis
