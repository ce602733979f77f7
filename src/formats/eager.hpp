#pragma once

#include <cstdint>

namespace culprit::formats {

/// MPI libraries rarely send more than this before the receive is posted, and less takes no time worth mentioning.
inline constexpr std::uint64_t most_eager_bytes = 65536;

}  // namespace culprit::formats
