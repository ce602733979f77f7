#pragma once

#include <cstdint>

namespace culprit::solver {

/// Gives each run of a program the same standard input.
class StandardInput {
 public:
  /// Notes where it stands now. False if it is a pipe with data, which only one run can read.
  [[nodiscard]] bool mark();
  void rewind() const;

 private:
  std::int64_t offset_ = -1;  ///< Unless it is a file.
};

}  // namespace culprit::solver
