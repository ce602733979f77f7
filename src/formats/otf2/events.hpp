#pragma once

#include "formats/otf2/definitions.hpp"

namespace culprit::formats::otf2 {

/// Makes one location's strand from at most `most` events. False if they are damaged; what came before is kept.
bool read_events(OTF2_Reader* reader, OTF2_EvtReader* events, std::uint64_t most, Definitions& definitions,
                 events::LocationId id, events::Shard& shard);

}  // namespace culprit::formats::otf2
