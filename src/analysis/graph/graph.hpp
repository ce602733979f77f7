#pragma once

// The graph: who could not go on before whom. Its only edge is trace::Dependency. An importer that knows both ends of a
// wait has written that already. A call that only names an object, such as a lock, a barrier or a condition, goes to
// the partition that owns the object, is matched there with the calls that it depended on, and the answer goes back.
// This is Carnival's filter: only synchronisation takes part. After it no pass can tell the two kinds of edge apart.

#include "analysis/partition.hpp"

namespace culprit::analysis {

/// Completes each lane's dependencies, and fills in its holds and its lock shares. Every partition calls it.
void build_graph(Partition& partition);

}  // namespace culprit::analysis
