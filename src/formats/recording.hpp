#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "record/manifest.hpp"
#include "trace/trace.hpp"

namespace culprit::formats {

/// A trace, and what is known about where it came from.
struct Recording {
  record::Manifest manifest;  ///< Empty for another tool's.
  trace::Trace trace;
  std::vector<diagnosis::Warning> warnings;
  std::uint64_t bytes = 0;
  std::int64_t events = 0;  ///< Calls, with each of the folded ones, and samples; or another tool's records.
  std::int64_t call_records = 0;
  std::int64_t message_records = 0;
  std::int64_t samples = 0;
  std::uint64_t lost_records = 0;
  std::vector<std::string> modules;  ///< The paths of the executables and libraries that ran.
  std::string format = "culprit";
  std::string remedy;  ///< For another tool's: how to get dependencies into it.
};

}  // namespace culprit::formats
