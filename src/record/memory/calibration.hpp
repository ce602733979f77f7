#pragma once

#include <vector>

#include "wire/sealed.hpp"

namespace culprit::record {

/// What sharing a cache line costs between two of this process's cores, for each kind of access and several amounts of
/// other work. It takes about 50 ms. Empty with only one core.
std::vector<wire::CalibrationRow> calibrate_sharing(std::uint32_t process);

}  // namespace culprit::record
