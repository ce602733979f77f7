#pragma once

#include "analysis/teams/teams.hpp"

namespace culprit::analysis {

/// Lists each lane's waits. A working team's empty seats wait too: before a thread is created, and after it ends.
void list_waits(Partition& partition, const Teams& teams);

/// Splits each wait that is not idle into pieces, each on the location whose path explains it.
/// Returns the pieces of this partition's waits, sorted.
std::vector<Piece> cut_pieces(Partition& partition, const Teams& teams);

const char* name_of(WaitKind kind);

}  // namespace culprit::analysis
