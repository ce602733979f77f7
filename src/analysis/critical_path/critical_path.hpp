#pragma once

// The critical path: the chain of work, across locations, that ends the run. It is read from the waits as they were
// recorded, with no replay, and summed into a Tally for each lane.

#include "analysis/teams/teams.hpp"
#include "diagnosis/picture.hpp"

namespace culprit::analysis {

/// Walks back from the end of the run, crossing to the releaser at each wait.
/// Returns what each of this partition's lanes did on that path. `legs`, if given, gets where it was on them.
std::vector<Tally> trace_critical_path(Partition& partition, const Teams& teams, const std::vector<Ns>& slabs,
                                       std::vector<diagnosis::Leg>* legs);

}  // namespace culprit::analysis
