#pragma once

#include "analysis/teams/teams.hpp"

namespace culprit::analysis {

/// Walks back from the end of the run, crossing to the releaser at each wait.
/// Returns what each of this partition's lanes did on that path.
std::vector<Tally> trace_critical_path(Partition& partition, const Teams& teams, const std::vector<Ns>& slabs);

}  // namespace culprit::analysis
