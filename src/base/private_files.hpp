#pragma once

// Recordings and the store hold commands, paths and source lines, so only their owner may read them.

#include <sys/types.h>

#include "base/files.hpp"

namespace culprit {

inline constexpr mode_t private_file_mode = 0600;
inline constexpr mode_t private_folder_mode = 0700;

// These return false and leave the cause in errno.

/// As replace_file does.
bool replace_private_file(const Path& path, std::string_view bytes);

/// Folders that are missing above it get the usual mode, and one that exists keeps its own.
bool make_private_folder(const Path& folder);

/// Whether the folder, or else the nearest one above it that exists, can be written to. Nothing is made.
bool could_write_in(const Path& folder);

/// The path itself if it exists, and otherwise the nearest above it that does.
Path nearest_existing(const Path& path);

}  // namespace culprit
