#pragma once

#include "analysis/teams/summaries.hpp"
#include "analysis/teams/uses.hpp"
#include "base/disjoint_sets.hpp"

namespace culprit::analysis {

/// A job's ranks are one team, unless they run different code and feed one another: the stages of a pipeline, or a
/// master and its workers.
void join_ranks(const Trace& trace, const Settings& settings, const LocationSummaries& summaries,
                const std::vector<Use>& uses, DisjointSets& sets);

}  // namespace culprit::analysis
