#pragma once

// Reads a table of events, in the columns that Pipit uses, into a Shard. Splitting rows and reading numbers is left to
// formats/text.

#include "base/exchange.hpp"
#include "base/files.hpp"
#include "formats/events/shard.hpp"

namespace culprit::formats::csv {

/// Whether a file that starts so is a table of events as Pipit reads them.
bool recognise(std::string_view start);

events::Shard read(const Path& path, const Exchange& exchange);

}  // namespace culprit::formats::csv
