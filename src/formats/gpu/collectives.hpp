#pragma once

// Gives each of NCCL's operations the group and the number under which the other ranks have it too.

#include "formats/gpu/links.hpp"

namespace culprit::formats::gpu {

struct Collective {
  Place operation;
  std::uint32_t group = 0;  ///< Among the process's.
  std::uint32_t number = 0;
  bool holds_all = false;
};

/// One device's part in a group.
struct Membership {
  std::string group;  ///< The same on all its ranks.
  std::uint32_t stream = 0;
};

struct Collectives {
  std::vector<Membership> groups;
  std::vector<Collective> all;
};

Collectives number_collectives(const NestedProcess& process, const Queues& queues, const WorkKinds& kinds,
                               const events::Catalogue& catalogue);

}  // namespace culprit::formats::gpu
