#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "record/manifest.hpp"
#include "trace/trace.hpp"

namespace culprit::formats {

struct Recording {
  record::Manifest manifest;
  trace::Trace trace;
  std::vector<std::string> warnings;
  std::uint64_t bytes = 0;
  std::int64_t events = 0;  ///< Calls, with each of the folded ones, and samples.
  std::int64_t call_records = 0;
  std::int64_t message_records = 0;
  std::int64_t samples = 0;
};

/// Reads a folder that `culprit record` wrote. What is damaged or missing gives a shorter trace and a warning; if
/// nothing can be read it throws an Error.
Recording read_recording(const Path& folder);

/// For the launcher itself, whose manifest a full disk may have kept out of the folder.
Recording read_recording(const Path& folder, record::Manifest known);

}  // namespace culprit::formats
