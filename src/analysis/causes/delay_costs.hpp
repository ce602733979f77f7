#pragma once

// Carnival's explanation and combination. Each share of a wait is explained by the latecomer's path less the waiter's.
// Where the latecomer itself waited, that share of the cost passes back to the cause of the earlier wait.
// The folder starts here. Waits are combined into Groups (groups.hpp), costs pass back along chains (chains.hpp), and
// explain.hpp divides a group's cost among its Causes.

#include "analysis/causes/groups.hpp"
#include "analysis/predict/windows.hpp"

namespace culprit::analysis {

struct DelayCosts {
  std::map<GroupKey, Group> groups;
  Ns idle = 0;  ///< With the groups' costs, this adds up to all waiting time.
};

/// The result is on the first partition.
DelayCosts assign_delay_costs(Partition& partition, const Teams& teams, const std::vector<Ns>& slabs,
                              const std::vector<Window>& windows);

}  // namespace culprit::analysis
