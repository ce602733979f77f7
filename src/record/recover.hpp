#pragma once

// What is left of a recording whose launcher was killed.

#include "base/files.hpp"
#include "record/manifest.hpp"
#include "wire/sealed.hpp"

namespace culprit::record {

/// The rows that the launcher did not seal: what its arena holds, or without that the recording's tail, and names for
/// addresses that lack them. Names come only from binaries that are unchanged since the run. The folder is not
/// modified. `sealed` holds the rows that it did seal, and `last_ns` is the time of the latest of those.
wire::Rows recover(const Path& folder, const Manifest& manifest, const wire::Rows& sealed, std::int64_t last_ns);

/// Makes those rows the recording's tail, so that it needs the arena no longer. The launcher must be gone.
/// Does nothing if the folder is no unclosed recording, or if `arena` is given and is another's.
void close_leftover(const Path& folder, const Path& arena = {});

}  // namespace culprit::record
