#pragma once

#include "base/units.hpp"
#include "wire/sealed.hpp"

namespace culprit::formats {

inline constexpr Ns longest_run = 366 * 24 * 3600 * second;

/// These drop the rows whose numbers no run can produce, so that later sums cannot overflow, and return how many.
std::size_t drop_impossible(wire::Rows& rows);
std::size_t drop_impossible(std::vector<wire::MessageRow>& messages);

}  // namespace culprit::formats
