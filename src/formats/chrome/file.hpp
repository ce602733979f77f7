#pragma once

#include "base/files.hpp"
#include "formats/chrome/kineto.hpp"

namespace culprit::formats::chrome {

struct FileThread {
  std::string pid, tid;
  std::string name;
  std::string process_name;
  std::size_t number = 0;  ///< In order of appearance.
  int rank = -1;
  bool has_slices = false;
  bool has_mpi = false;
  bool is_profile_only = false;
  bool is_tracers = false;
  bool is_main = false;
  Thread events;
  Column<Tag> tags;  ///< By the slices' order, as far as any has one.
};

struct File {
  std::vector<FileThread> threads;
  Ns base = 0;
  int rank = -1;
  bool states_waits = false;
  Kineto kineto;
};

struct Share {
  std::size_t index = 0;  ///< Of `count` readers of the same file, which take its threads in turn.
  std::size_t count = 1;
  std::uint64_t salt = 0;  ///< If not 0, it keeps the flows that stay within the file apart from those of other files.
};

/// Returns this reader's threads that have slices. The first reader also counts the events and the damage.
File read_file(const Path& path, const Share& share, events::Shard& shard);

}  // namespace culprit::formats::chrome
