#pragma once

// What the simulator runs: the steps, and the resources that they compete for.

#include "analysis/predict/fix.hpp"
#include "analysis/predict/steps.hpp"
#include "analysis/teams/teams.hpp"

namespace culprit::analysis {

/// Some cores: all that the run had, a host's, or those that some locations were bound to.
struct Resource {
  double units = 0;
  ResourceId within;  ///< None for the first, which is all of them.
};
inline constexpr ResourceId all_cores(0);

/// How one window's simulation ended.
struct Outcome {
  Ns end = 0;
  Ns cpu = 0;
};

struct Model {
  const Trace& trace;
  Table<LocationId, TeamId> teams;
  std::set<FunctionId> working_sleeps;
  Steps steps;

  Table<ResourceId, Resource> resources;
  Table<LocationId, ResourceId> resource_of;
  std::vector<std::vector<ObjectId>> lock_sets{1};  ///< By Step::held.
  std::map<ObjectId, Ns> folded_holds;              ///< For how long each folded, contended lock was held.
  bool has_locks = false;
  Table<LocationId, int> sets_end;  ///< Whether the run lasts until the location ends.
  Table<LocationId, Ns> polling;    ///< CPU time that it spun away in its waits, which the steps leave out.

  std::vector<Ns> spans;           ///< For each window, the time that it really took,
  std::vector<Outcome> baselines;  ///< and its simulation with no fix.

  [[nodiscard]] double cores() const { return resources[all_cores].units; }
  [[nodiscard]] double cores_for(LocationId id) const {
    return resources[ResourceId(1 + trace.process_of(id).host.index)].units;
  }
  [[nodiscard]] const StepShape& shape(const Step& step) const { return steps.shapes[step.shape]; }
  /// The window that stands for most of the run.
  [[nodiscard]] const Script& typical() const;
  /// The share of the run that is replayed.
  [[nodiscard]] double share() const;
  /// How far the replay with no fix is from the run, as a share of the run.
  [[nodiscard]] double error() const;
};

Model build_model(const Trace& trace, const Teams& teams, const Totals& totals, Steps steps);

/// Lets every location use all of its host's cores that the run had or, if `unconfined`, that its launcher had.
Fix unbind(const Model& model, bool unconfined = false);

}  // namespace culprit::analysis
