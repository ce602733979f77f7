#pragma once

// What the passes have brought together on the first partition, and the candidates that are drawn from it.

#include "analysis/efficiency/efficiency.hpp"
#include "analysis/result.hpp"

namespace culprit::analysis {

struct RunSummary {
  const Trace& trace;
  const Settings& settings;
  Teams teams;
  DelayCosts delay_costs;
  Table<LocationId, Profile> profiles;
  Profile profile;  ///< Of all locations.
  Profile critical_path;
  std::map<std::pair<WaitKind, StackId>, Ns> waits;
  std::shared_ptr<const Replay> replay;
  Steps sums;  ///< If only windows are replayed.
  Table<LocationId, UsefulTime> useful;
  Table<LocationId, Ns> on_critical_path{trace.locations.size()};
  Table<LocationId, Ns> waiting{trace.locations.size()};
  std::set<FunctionId> working_sleeps;

  /// Steps that add up to the whole trace.
  [[nodiscard]] const Steps& steps() const { return sums.size() > 0 ? sums : replay->steps(); }

  /// Whether a cost is too small to be worth a replay.
  [[nodiscard]] bool is_negligible(Ns cost) const {
    return cost <= 0 || ratio(cost, trace.duration) < settings.least_cost;
  }
  /// From the trace's time to the whole run's.
  [[nodiscard]] Ns for_run(Ns time) const { return portion(time, trace.wall, trace.duration); }
  [[nodiscard]] FunctionId site_function(StackId stack) const { return trace.code.function_of(trace.code.site(stack)); }
  /// The most locations alive at once among those that compute or spin.
  [[nodiscard]] int active_threads() const;
};

/// A candidate with the group's waiters, latecomers, symptom and time span.
Candidate candidate_from(const RunSummary& run, const char* shape, const Group& group);

/// Sets the breakdown and the cause, and measures the share of each activity in it.
void set_causes(const RunSummary& run, const std::vector<Cause>& causes, Candidate& candidate);

/// Those with more than a trifle of the whole, in order of id.
std::vector<LocationId> notable(const std::map<LocationId, Ns>& times);

/// Sorts by cost, and keeps as many as are worth replaying.
template <class AnyGroup>
void keep_costliest(const RunSummary& run, std::vector<AnyGroup>& groups) {
  std::erase_if(groups, [&](const Group& group) { return run.is_negligible(group.cost); });
  std::ranges::stable_sort(groups, std::greater(), &Group::cost);
  groups.resize(std::min(groups.size(), static_cast<std::size_t>(run.settings.most_candidates)));
}

/// The functions in which sleeping is the ordinary work of a whole team, or of a whole pipeline.
std::set<FunctionId> find_working_sleeps(const RunSummary& run);

using Proposer = void(const RunSummary& run, std::vector<Candidate>& candidates);
Proposer propose_locks, propose_excesses, propose_stages, propose_calls, propose_sync, propose_spin, propose_binding,
    propose_faults, propose_transfers, propose_polling;
inline constexpr std::array proposers{propose_locks,     propose_excesses, propose_stages,  propose_calls,
                                      propose_sync,      propose_spin,     propose_binding, propose_faults,
                                      propose_transfers, propose_polling};

}  // namespace culprit::analysis
