#pragma once

#include "analysis/teams/teams.hpp"

namespace culprit::analysis {

/// Waits are combined by the place at which the latecomer ended them.
struct GroupKey {
  ObjectId lock;  ///< None unless the waits are for a lock.
  StackId stack;
  TeamId late_team;
  TeamId waiting_team;
  bool across_ranks = false;
  auto operator<=>(const GroupKey&) const = default;
};

struct Group {
  Ns cost = 0;    ///< The waiting that it causes, directly or down a chain.
  Ns direct = 0;  ///< The part that the two paths should explain.
  Ns folded = 0;  ///< The part that is known only as sums.
  Ns count = 0;
  Ns alone = 0;    ///< The part of `direct` in which the waiter had no share of the work.
  Ns matched = 0;  ///< The cost, with each instance scaled by the waiter's work over the latecomer's.
  Tally late;
  Tally early;
  Profile blamed;  ///< Where regions were instrumented: the cost, divided instance by instance.
  std::map<LocationId, Ns> latecomers;
  std::map<LocationId, Ns> waiters;
  std::map<StackId, Ns> symptoms;
  std::map<ObjectId, Ns> objects;
  std::vector<std::pair<Ns, Ns>> intervals;  ///< Of a long trace, only the first, the last and the replayed ones.

  void merge(const Group& other);
};

/// Adds up every partition's groups on the first.
std::map<GroupKey, Group> gather_groups(Exchange& exchange, const std::map<GroupKey, Group>& groups);

/// Sorted, with overlapping ones joined.
std::vector<std::pair<Ns, Ns>> unite(std::vector<std::pair<Ns, Ns>> intervals);

}  // namespace culprit::analysis
