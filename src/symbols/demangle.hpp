#pragma once

#include <string>

namespace culprit::symbols {

/// A symbol as its author wrote it: C++ or Rust, without parameters, template arguments, hashes or the suffixes of the
/// compiler's clones. So every copy of one function has one name.
std::string demangle(std::string symbol);

/// Whether a user who writes `name` means this function or variable. Outer scopes may be left out.
inline bool is_called(std::string_view whole, std::string_view name) {
  return whole == name || (whole.ends_with(name) && whole.substr(0, whole.size() - name.size()).ends_with("::"));
}

/// Whether a compiler made this function out of an OpenMP construct in another.
inline bool is_outlined(std::string_view name) {
  return name.starts_with(".omp") || name.find("._omp_") != std::string_view::npos ||
         name.find(".omp_outlined") != std::string_view::npos;
}

}  // namespace culprit::symbols
