#pragma once

// The file behind the arena. A write to a mapped page that has no space behind it is a SIGBUS, and ZFS, btrfs and NFS
// accept `fallocate` without keeping its promise. So the file goes only where space is really reserved.

#include <optional>

#include "record/scratch.hpp"

namespace culprit::record {

/// The entry of a scratch folder's label that names the recording whose arena it holds.
inline constexpr const char* arena_owner_entry = "arena-of";

struct ArenaFile {
  Descriptor descriptor;
  Path path;                       ///< By which the program's processes open it.
  std::optional<Scratch> scratch;  ///< Without one, the file has no name of its own, and ends with this process.

  /// The first there is of: a file in a roomy tmpfs, one on ext4 or XFS, and an anonymous one in memory. Its descriptor
  /// is invalid, with errno set, if there is none.
  static ArenaFile create(const Sight& sight, const Path& recording);
};

}  // namespace culprit::record
