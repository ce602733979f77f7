#pragma once

// What 'culprit doctor --build-mpi' has built for a site's own MPIs. wire/shims.hpp says where that is.

#include <string>
#include <vector>

#include "base/files.hpp"

namespace culprit::cluster {

inline constexpr const char* site_module = "libculprit-exchange-site.so";

struct SiteBuild {
  Path folder;
  std::string kind;  ///< Of its launcher: openmpi or mpich.
  std::string name;  ///< As the library gives it, with its version.
  Path compiler;
};

/// Holds the runtime, and the shims and modules that were built with it.
Path library_folder();

/// Those that hold a folder for each MPI, in the order of search. They need not exist.
std::vector<Path> site_folders();

/// One for each MPI.
std::vector<SiteBuild> site_builds();

/// Writes into the build's folder what `site_builds` reads. False, with errno set, on failure.
bool write_label(const SiteBuild& build);

}  // namespace culprit::cluster
