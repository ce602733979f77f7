#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/units.hpp"

namespace culprit::live {

/// Reads a descriptor line by line, without blocking for longer than it is asked to.
class LineReader {
 public:
  explicit LineReader(int descriptor) : descriptor_(descriptor) {}

  /// Nothing at the end, after `patience`, or when a signal arrives. A line past 1 MB is cut there.
  std::optional<std::string> read_line(Ns patience);
  [[nodiscard]] bool is_at_end() const { return has_ended_ && pending_.empty(); }

 private:
  int descriptor_;
  std::string pending_;
  bool has_ended_ = false;
};

/// A helper program in a process group of its own, whose input and output are ours. It ends with this.
class Pipe {
 public:
  /// If it cannot be started, its output is empty.
  explicit Pipe(const std::vector<std::string>& command);
  ~Pipe();
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  void write(std::string_view text) const;
  std::optional<std::string> read_line(Ns patience) { return reader_.read_line(patience); }
  [[nodiscard]] bool is_at_end() const { return reader_.is_at_end(); }
  void interrupt() const;

 private:
  Descriptor socket_;
  LineReader reader_{-1};
  pid_t id_ = 0;
};

}  // namespace culprit::live
