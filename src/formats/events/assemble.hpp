#pragma once

// What the importers of other tools' traces share. An importer feeds each location's entries and exits to a Track
// (track.hpp) and so fills a Shard (shard.hpp). assemble then runs the passes in assembly.hpp, which unify the
// partitions' ids, pair messages and meetings, and correct clocks. Start with shard.hpp.

#include "base/exchange.hpp"
#include "formats/events/shard.hpp"
#include "formats/recording.hpp"

namespace culprit::formats::events {

/// Every partition calls it, and gets all the tables, with the timelines of its own locations.
Recording assemble(Shard shard, Exchange& exchange, bool lists_messages);

}  // namespace culprit::formats::events
