#pragma once

#include "analysis/partition.hpp"

namespace culprit::analysis {

/// How one location used one object.
struct Use {
  ObjectId object;
  LocationId location;
  std::int64_t notifies = 0;
  std::int64_t takes = 0;  ///< Of a lock, or of what is notified.
  bool meets = false;      ///< At a barrier, or at one made of a condition.
  std::int64_t collectives = 0;
  auto operator<=>(const Use&) const = default;
};

/// Every partition gets all of them, sorted. Starting and ending a location or a job is no use of anything.
std::vector<Use> gather_uses(Partition& partition);

}  // namespace culprit::analysis
