#pragma once

// Which binaries a process has loaded, and where. One line of its map does not tell: a program may map a part of its
// own code a second time (V8 does), map a library as data, or move its code onto anonymous huge pages. So a file counts
// as loaded only where all of its segments lie as the loader would have put them. Any other executable mapping of it is
// a copy, which stands for its own bytes alone.

#include <memory>

#include "record/proc.hpp"
#include "symbols/binary.hpp"

namespace culprit::record {

/// A binary, or a part of one, in a process. Adding `bias` to an address in the binary gives that in the process.
struct Placement {
  std::shared_ptr<symbols::Binary> binary;
  std::uint64_t bias = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

struct Loads {
  std::vector<Placement> whole;  ///< The executable comes first.
  std::vector<Placement> copies;
};

/// Each binary is the one that is mapped, even if its path now leads to another file or to none.
Loads find_loads(pid_t thread, const std::vector<Area>& areas);

/// The areas that may belong to binaries. For as long as they stay the same, so does the result of `find_loads`.
std::vector<Area> file_areas(const std::vector<Area>& areas);

/// The binary's code that is in an executable mapping of its file.
std::vector<Placement> code_in(const std::shared_ptr<symbols::Binary>& binary, const Area& area);

/// Null if nothing is mapped there.
const Area* area_at(const std::vector<Area>& areas, std::uint64_t address);

/// The same object for as long as anyone holds it and the file is unchanged. `path` is what to call it.
std::shared_ptr<symbols::Binary> open_binary(const std::string& file, const std::string& path);

}  // namespace culprit::record
