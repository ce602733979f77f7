#pragma once

// Plans the jumps that lead a function through its hooks, and the copies of what those jumps overwrite.

#include <map>

#include "live/probes/body.hpp"
#include "live/probes/hooks.hpp"

namespace culprit::live {

/// Each is a hook and its argument.
using Hooks = std::vector<std::pair<Hook, std::uint32_t>>;

struct HookSites {
  Hooks at_entry;
  std::map<std::uint64_t, Hooks> before;  ///< By instruction. Before a conditional tail call, only if it is taken.
};

struct Patch {
  std::uint64_t address = 0;
  std::uint64_t origin = 0;  ///< Where a thread that stands here belongs once the patch has gone.
  std::array<char, 5> before{}, after{};
  std::uint16_t size = 0;
  std::uint32_t unused = 0;
};

struct Detour {
  /// From here on in the copy: the instruction at `original`, or a hook with `cell`.
  struct Stretch {
    std::uint64_t original = 0;
    std::uint32_t cell = 0;
  };

  std::string code;
  std::vector<Patch> patches;                    ///< The program is whole after each, in this order.
  std::map<std::uint64_t, std::uint64_t> moves;  ///< For threads that stand inside a patch.
  std::map<std::uint64_t, Stretch> stretches;
};

/// For code at `address` in the region at `region`. Throws Unsafe.
Detour plan_detour(const Body& body, const HookSites& hook_sites, std::uint64_t region, std::uint64_t address);

}  // namespace culprit::live
