#pragma once

// Reads an OTF2 archive into a Shard: first its global Definitions (definitions.hpp), and then each location's events
// (events.hpp). library.hpp makes the OTF2 library safe to call on a damaged file.

#include "base/exchange.hpp"
#include "base/files.hpp"
#include "formats/events/shard.hpp"

namespace culprit::formats::otf2 {

/// Every partition calls it. Each opens only its own locations' files, one at a time.
events::Shard read(const Path& anchor, Exchange& exchange);

}  // namespace culprit::formats::otf2
