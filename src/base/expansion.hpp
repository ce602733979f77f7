#pragma once

// How far compressed input may expand. The limit is on the ratio: one on the size would refuse large traces, and a file
// of padding only after reading that much.

#include <fmt/format.h>

#include <optional>
#include <string>

#include "base/units.hpp"

namespace culprit {

/// Traces and recordings expand some tens of times, and gzipped padding up to a thousand times.
inline constexpr std::uint64_t most_expansion = 200;
/// That any input may hold on top of that.
inline constexpr std::uint64_t free_expansion_bytes = 128U << 20U;

/// The cause for a message, if that is past the limit.
inline std::optional<std::string> excess_expansion(std::uint64_t compressed_bytes, std::uint64_t plain_bytes) {
  if (plain_bytes <= free_expansion_bytes + most_expansion * compressed_bytes) return std::nullopt;
  return fmt::format("{} of it expand to {}, past the limit of {} plus {} times the compressed size",
                     format_size(compressed_bytes), format_size(plain_bytes), format_size(free_expansion_bytes),
                     most_expansion);
}

}  // namespace culprit
