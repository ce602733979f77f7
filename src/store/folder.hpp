#pragma once

// The store's folder, as opposed to its database.

#include <cstdint>

#include "base/files.hpp"

namespace culprit::store {

inline constexpr const char* database_file = "store.sqlite";
inline constexpr const char* runs_folder = "runs";

/// Makes what the folder has of ours private, and has git ignore it. CULPRIT_STORE may name a folder with other files
/// in it, and those are left as they are.
void protect_folder(const Path& folder);

/// Whether the file system has the locks that SQLite needs. The folder need not exist, and nothing is left in it.
/// True if that cannot be tried.
bool has_locks(const Path& folder);

/// Of the files in and below it.
std::uint64_t bytes_in(const Path& folder);

}  // namespace culprit::store
