#pragma once

#include "analysis/teams/teams.hpp"

namespace culprit::analysis {

/// A local pass, once the lane's links and parts are known.
void list_waits(const Trace& trace, Lane& lane);

/// Marks the waits that lose nothing, and adds those of a working team's empty slots: before a thread is created, and
/// after it ends.
void judge_waits(Partition& partition, const Teams& teams);

/// Finds when each waiter last synchronised with its peer, and splits the waits that more than one path explains.
void divide_waits(Partition& partition, const Teams& teams);

}  // namespace culprit::analysis
