#pragma once

#include <vector>

#include "record/manifest.hpp"
#include "wire/sealed.hpp"

namespace culprit::record {

/// What sharing a cache line costs between two of this process's cores, for each kind of access and several amounts of
/// other work. It takes about 50 ms. Empty with only one core.
std::vector<wire::CalibrationRow> calibrate_sharing(std::uint32_t process);

/// Measures what page faults and sharing cost here, as far as the run has enough of them. `contended` is the time of
/// its samples on shared lines.
void price_memory(std::int64_t faults, Ns contended, Manifest& manifest, wire::Rows& rows);

}  // namespace culprit::record
