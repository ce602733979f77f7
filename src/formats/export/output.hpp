#pragma once

#include <fmt/format.h>

#include "base/files.hpp"

struct gzFile_s;

namespace culprit::formats::exports {

/// A text file of any size, which takes its name only once it is whole.
class Output {
 public:
  explicit Output(Path path);
  ~Output();
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  template <class... Values>
  void print(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(fmt::appender(buffer_), format, std::forward<Values>(values)...);
    if (buffer_.size() > 1U << 16U) flush();
  }
  void finish();

 private:
  void flush();
  [[noreturn]] void fail() const;

  Path path_;
  Path draft_;  ///< Empty where it writes in place, as to a pipe.
  gzFile_s* file_ = nullptr;
  fmt::memory_buffer buffer_;
};

}  // namespace culprit::formats::exports
