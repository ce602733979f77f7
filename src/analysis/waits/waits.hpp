#pragma once

// From the graph to waits: how long each call waited and for whom, which of those waits lose nothing, and on whose path
// each share of the others is to be explained.

#include "analysis/teams/teams.hpp"

namespace culprit::analysis {

/// A local pass, once the lane's dependencies are known.
void list_waits(const Trace& trace, const Settings& settings, Lane& lane);

/// Marks the waits that lose nothing, and adds those of a working team's empty slots: before a thread is created, and
/// after it ends.
void judge_waits(Partition& partition, const Teams& teams);

/// Finds when each waiter last synchronised with its peer, and splits the waits that more than one path explains.
void divide_waits(Partition& partition, const Teams& teams);

}  // namespace culprit::analysis
