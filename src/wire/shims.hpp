#pragma once

// Where the shims that 'culprit doctor --build-mpi' builds are kept: FOLDER/SOURCES/LIBRARY/. SOURCES is a hash of the
// shim's sources and LIBRARY one of the MPI, so that no shim meets another runtime or another MPI than its own.

#include <array>
#include <cstdlib>
#include <cstring>

#include "wire/arena.hpp"

namespace culprit::wire {

inline constexpr const char* site_variable = "CULPRIT_MPI_DIR";
inline constexpr const char* site_shim = "libculprit-mpi-site.so";

/// A path in two parts, since the runtime cannot allocate. It does not apply if `start` is null.
struct SiteFolder {
  const char* start;
  const char* rest;
};

/// In the order of search: the chosen one, the installation's and the user's. `libraries` is the runtime's folder.
inline std::array<SiteFolder, 3> site_folders(const char* libraries) {
  const auto value_of = [](const char* name) {
    const char* value = secure_getenv(name);
    return value != nullptr && value[0] == '/' ? value : nullptr;
  };
  const char* data = value_of("XDG_DATA_HOME");
  return {
      {{value_of(site_variable), ""},
       {libraries, "/mpi"},
       data != nullptr ? SiteFolder{data, "/culprit/mpi"} : SiteFolder{value_of("HOME"), "/.local/share/culprit/mpi"}}};
}

/// From the library's path and what MPI_Get_library_version says. One build can offer two ABIs under two file names.
inline std::array<char, 17> library_key(const char* path, const char* version) {
  const char* slash = std::strrchr(path, '/');
  const char* name = slash != nullptr ? slash + 1 : path;
  std::uint64_t hash = hash_text(name, std::strcspn(name, ".")) * 31 + hash_text(version, std::strlen(version));
  std::array<char, 17> key{};
  for (std::size_t i = 0; i + 1 < key.size(); ++i, hash >>= 4U) key[i] = "0123456789abcdef"[hash & 15U];
  return key;
}

}  // namespace culprit::wire
