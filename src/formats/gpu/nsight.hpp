#pragma once

// Reads the SQLite export of Nsight Systems. It writes a table only if it has rows for it, and its columns differ
// between versions.

#include "base/exchange.hpp"
#include "base/files.hpp"
#include "formats/events/shard.hpp"

namespace culprit::formats::gpu {

/// One export, or one for each rank or host. Every partition calls it.
events::Shard read_nsight(const std::vector<Path>& paths, Exchange& exchange);

}  // namespace culprit::formats::gpu
