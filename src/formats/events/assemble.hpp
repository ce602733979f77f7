#pragma once

#include "base/exchange.hpp"
#include "formats/events/shard.hpp"
#include "formats/recording.hpp"

namespace culprit::formats::events {

/// Every partition calls it, and gets all the tables, with the timelines of its own locations.
Recording assemble(Shard shard, Exchange& exchange, bool lists_messages);

}  // namespace culprit::formats::events
