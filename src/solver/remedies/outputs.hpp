#pragma once

// Whether two runs gave the same result. Programs also print times and dates, so what differs between runs of the
// original command is left out of the comparison.

#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace culprit::solver {

/// A hash for each line of a text, with and without its numbers. Anything else has one for the whole.
struct Digest {
  std::vector<std::size_t> lines, lines_without_numbers;
};

/// By what to call each.
using Outputs = std::map<std::string, Digest>;

Digest digest_of(const Path& path);

/// Empty if `tried` is like the originals wherever those are like one another. Otherwise it says where it is not.
std::string find_difference(const std::vector<Outputs>& originals, const Outputs& tried);

}  // namespace culprit::solver
