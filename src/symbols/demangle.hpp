#pragma once

#include <string>

namespace culprit::symbols {

/// A symbol as its author wrote it: C++ or Rust, without parameters, template arguments, hashes or the suffixes of the
/// compiler's clones. So every copy of one function has one name.
std::string demangle(std::string symbol);

/// Whether a compiler made this function out of an OpenMP construct in another.
inline bool is_outlined(std::string_view name) {
  return name.starts_with(".omp") || name.find("._omp_") != std::string_view::npos ||
         name.find(".omp_outlined") != std::string_view::npos;
}

}  // namespace culprit::symbols
