#pragma once

// The runtime's mappings count against `ulimit -v` and `ulimit -d`, and are several hundred megabytes. So each such
// limit is raised by their size, and the program is told the limit that it asked for.

#include <cstdint>

#include "wire/arena.hpp"

namespace culprit::runtime {

/// Raises the limits that this process has inherited, before anything large is mapped. Returns how many threads it can
/// afford a state for, or 0 if the limits leave no room to record it at all.
std::uint32_t make_room_within_limits(wire::ArenaHeader& header);

}  // namespace culprit::runtime
