#pragma once

#include "base/exchange.hpp"
#include "base/files.hpp"
#include "formats/events/shard.hpp"

namespace culprit::formats::chrome {

/// One file, or one for each rank. Every partition calls it.
events::Shard read(const std::vector<Path>& paths, Exchange& exchange);

}  // namespace culprit::formats::chrome
