#pragma once

#include <span>
#include <string_view>

namespace culprit::record {

/// Whether the line with that index is all that a `while` loop does, and the loop has a condition that can end it. A
/// sleep there waits for that condition. It goes by indentation, so it holds for C, C++, Java, Python and their like.
bool is_whole_while_loop(std::span<const std::string_view> lines, std::size_t index);

}  // namespace culprit::record
