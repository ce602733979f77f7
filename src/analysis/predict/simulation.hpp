#pragma once

// Runs the steps again, under a fix. Each location computes, opens its gate, passes the gate or takes the lock that it
// depended on, and spends its call's time. The simulator knows no paradigm and no kind of finding, only three
// resources:
//
// - Capacity, such as a host's cores or a binding, is shared equally by its runnable users. Sleeping needs none.
// - Locks are granted afresh, in order of arrival.
// - Slots that are idle take spread work from the busy ones.

#include "analysis/predict/resolve.hpp"

namespace culprit::analysis {

/// For each window.
std::vector<Outcome> simulate(const Model& model, const ResolvedFix& fix);

}  // namespace culprit::analysis
