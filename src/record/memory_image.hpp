#pragma once

// A library that an upgrade has deleted lives on only in the processes that had loaded it.

#include "symbols/binary.hpp"

namespace culprit::record {

/// As many of the bytes as are mapped. `memory` is a process's /proc/PID/mem.
std::string read_memory(const Descriptor& memory, std::uint64_t address, std::size_t count);

/// A stand-in for the file whose header is mapped at that address. It has the code, the unwind data, the build id and
/// the exported symbols. Null if there is no binary there, or one of over 512 MB.
std::shared_ptr<symbols::Binary> rebuild_binary(const Descriptor& memory, std::uint64_t header_address,
                                                const std::string& path);

}  // namespace culprit::record
