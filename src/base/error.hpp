#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace culprit {

/// A failure that the user can act on. The message names the input, the cause and the remedy.
class Error : public std::runtime_error {
 public:
  /// `status` is the exit status where the failure has one of its own, such as 127 for a missing program.
  explicit Error(const std::string& message, int status = 0) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

/// Stops on a bug of ours. Damaged input must never reach one of these.
inline void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "culprit: internal error: %s\n", what);
  std::abort();
}

}  // namespace culprit
