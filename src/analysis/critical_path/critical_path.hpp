#pragma once

#include "analysis/teams/teams.hpp"

namespace culprit::analysis {

/// Walks back from the end of the run, crossing to the releaser at each wait.
/// Returns what this partition's locations did on that path.
Tally trace_critical_path(Partition& partition, const Teams& teams);

}  // namespace culprit::analysis
