#pragma once

#include <string>

namespace culprit::symbols {

/// A symbol as its author wrote it: C++ or Rust, without parameters, template arguments, hashes or the suffixes of the
/// compiler's clones. So every copy of one function has one name.
std::string demangle(std::string symbol);

}  // namespace culprit::symbols
