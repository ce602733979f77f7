#pragma once

#include "symbols/binary.hpp"

namespace culprit::symbols {

struct Extent {
  std::uint64_t address = 0;  ///< Before relocation.
  std::uint64_t size = 0;
};

/// The functions, or else the variables, that have this name as their author wrote it. Clones have the same.
std::vector<Extent> find_symbols(const Binary& binary, std::string_view name, bool are_functions);

}  // namespace culprit::symbols
