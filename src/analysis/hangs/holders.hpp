#pragma once

// Who held a lock when the run ended. A site that takes a lock very often records only some takings, so the answer
// also draws on what the waiters saw in the lock when they arrived.

#include "analysis/result.hpp"

namespace culprit::analysis {

struct Holder {
  LocationId location;
  StackId taken_at;          ///< Empty unless the taking was recorded.
  bool is_recorded = false;  ///< The trace has its taking, and would have had its release.
};

/// For each of the locks, its holders: one, several readers, or none if they are unknown.
std::map<ObjectId, std::vector<Holder>> find_holders(const Trace& trace, const std::set<ObjectId>& locks);

}  // namespace culprit::analysis
