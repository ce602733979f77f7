#pragma once

// Reads a Paraver trace into a Shard. labels.hpp has the names from the .pcf file, extrae.hpp says what Extrae's event
// types mean, and threads.hpp follows one thread's records.

#include "base/exchange.hpp"
#include "base/files.hpp"
#include "formats/events/shard.hpp"

namespace culprit::formats::paraver {

/// A .prv file, with the .pcf beside it. Each partition keeps the records of its own tasks.
events::Shard read(const Path& path, const Exchange& exchange);

}  // namespace culprit::formats::paraver
