#pragma once

// Carnival's explanation and combination. Each piece of a wait is explained by the latecomer's path less the waiter's.
// Where the latecomer itself waited, that share of the cost passes back to the cause of the earlier wait.

#include "analysis/waits/waits.hpp"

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
  Ns alone = 0;  ///< The part of `direct` in which the waiter had no share of the work.
  Tally late;
  Tally early;
  std::map<LocationId, Ns> latecomers;
  std::map<LocationId, Ns> waiters;
  std::map<StackId, Ns> symptoms;
  std::map<ObjectId, Ns> objects;
  std::vector<std::pair<Ns, Ns>> intervals;

  void merge(const Group& other);
};

struct Charges {
  std::map<GroupKey, Group> groups;
  Ns idle = 0;  ///< With the groups' costs, this adds up to all waiting time.
};

/// The result is on the first partition.
Charges charge_waits(Partition& partition, const Teams& teams, const std::vector<Piece>& pieces);

/// Sorted, with overlapping ones joined.
std::vector<std::pair<Ns, Ns>> unite(std::vector<std::pair<Ns, Ns>> intervals);

}  // namespace culprit::analysis
