#pragma once

// Reads Chrome's JSON traces into a Shard. scanner.hpp cuts a file into events, fields.hpp parses each, file.hpp sorts
// them by thread, and threads.hpp puts one thread's in order.

#include "base/exchange.hpp"
#include "base/files.hpp"
#include "formats/events/shard.hpp"

namespace culprit::formats::chrome {

/// One file, or one for each rank. Every partition calls it.
events::Shard read(const std::vector<Path>& paths, Exchange& exchange);

}  // namespace culprit::formats::chrome
