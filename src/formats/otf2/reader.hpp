#pragma once

#include "base/exchange.hpp"
#include "base/files.hpp"
#include "formats/events/shard.hpp"

namespace culprit::formats::otf2 {

/// Every partition calls it. Each opens only its own locations' files, one at a time.
events::Shard read(const Path& anchor, Exchange& exchange);

}  // namespace culprit::formats::otf2
