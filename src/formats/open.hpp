#pragma once

// Any trace, whoever wrote it, becomes a Recording (recording.hpp). The format is recognised by content. recording/
// reads Culprit's own. chrome/, csv/, gpu/, otf2/ and paraver/ each read another tool's into a Shard, which events/
// assembles. export/ writes traces for other tools, and text/ has what the readers of text share.

#include "base/exchange.hpp"
#include "formats/recording.hpp"

namespace culprit::formats {

struct Source {
  enum class Format : std::uint8_t { culprit, otf2, chrome, nsight, paraver, csv };
  Format format = Format::culprit;
  std::vector<Path> paths;  ///< Only Chrome and Nsight traces have more than one.
};

/// Each path is a file, or a folder that holds one trace. Throws an Error if they are no trace.
Source recognise(const std::vector<Path>& paths);

/// On `partitions` threads, or with 0 on as many as are of use.
Recording read_trace(const Source& source, std::size_t partitions, bool lists_messages = false);

/// As one of several processes, of which each gets the timelines of its own locations.
Recording read_trace(const Source& source, Exchange& exchange);

}  // namespace culprit::formats
