#pragma once

#include "analysis/replay/fix.hpp"
#include "analysis/replay/steps.hpp"
#include "analysis/teams/teams.hpp"

namespace culprit::analysis {

struct LockTotals {
  Ns waited = 0;
  Ns held = 0;  ///< Exclusively, and without being pre-empted.
  Ns overhead = 0;
  Ns sampled = 0;  ///< Overhead between the timed calls, which only samples show.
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
  /// With the steps of each window.
  Replay(const Trace& trace, const Settings& settings, const Teams& teams, const std::vector<Window>& windows,
         std::vector<Steps> steps);

  /// The wall time that the fix saves. It is scaled from the replay to the whole run.
  [[nodiscard]] Ns gain_of(const Fix& fix) const;

  /// The wall time that a change adds, in a trace that is replayed whole.
  [[nodiscard]] Ns cost_of(const Fix& change) const {
    return run(scripts_.front(), change).end - scripts_.front().baseline;
  }

  /// How far the replay with no fix is from the run, as a share of the run.
  [[nodiscard]] double error() const { return span_ == 0 ? 0 : std::abs(1 - ratio(baseline_, span_)); }

  [[nodiscard]] TeamId team_of(LocationId id) const { return teams_[id]; }
  [[nodiscard]] double cores() const { return cores_; }
  [[nodiscard]] double cores_for(LocationId id) const { return host_cores_[trace_.process_of(id).host]; }
  /// How much longer the run was than its replay, in which waiting takes no core.
  [[nodiscard]] Ns slack() const { return span_ - baseline_; }
  [[nodiscard]] Ns baseline() const { return baseline_; }
  /// The share of the run that is replayed.
  [[nodiscard]] double share() const { return share_; }
  /// Of the first window, which is usually the whole run.
  [[nodiscard]] const Steps& steps() const { return scripts_.front().steps; }
  /// The window that stands for most of the run, and its steps, whose gates are numbered from 1.
  [[nodiscard]] std::pair<Window, const Steps*> typical() const;
  [[nodiscard]] const std::map<ObjectId, LockTotals>& locks() const { return locks_; }

 private:
  struct Times {
    Ns end;
    Ns least;  ///< If the cores were never idle.
  };

  struct Script {
    Window window;
    Steps steps;
    std::vector<std::uint32_t> gate_needs;
    Ns span = 0;
    Ns baseline = 0;
  };

  /// For each window.
  [[nodiscard]] std::vector<Times> run(const Fix& fix) const;
  [[nodiscard]] Times run(const Script& script, const Fix& fix) const;
  void survey_locks(const Settings& settings, Steps& steps);

  const Trace& trace_;
  Table<LocationId, TeamId> teams_;
  std::vector<Script> scripts_;
  Table<LocationId, int> counts_;  ///< Whether the run lasts until it ends.
  std::map<ObjectId, LockTotals> locks_;

  Table<trace::HostId, double> host_cores_;
  double cores_ = 0;
  double share_ = 0;
  Ns span_ = 0;
  Ns baseline_ = 0;
};

}  // namespace culprit::analysis
