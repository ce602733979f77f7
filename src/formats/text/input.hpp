#pragma once

// What the readers of text share. An Input (here) gives a file as UTF-8, a piece at a time: it may be gzipped, have a
// byte order mark, or be UTF-16. csv.hpp splits separated values, numbers.hpp reads times exactly, and decimals.hpp
// reads numbers as people write them.

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"

struct gzFile_s;

namespace culprit::formats::text {

/// Of one line or one JSON event.
inline constexpr std::size_t longest_record = 64U << 20U;
/// This many bytes after `data()` may be read.
inline constexpr std::size_t padding = 64;

class Input {
 public:
  /// Throws an Error if it cannot be opened.
  explicit Input(const Path& path);

  [[nodiscard]] std::string_view data() const { return {buffer_.data() + begin_, end_ - begin_}; }
  void consume(std::size_t count) { begin_ += count; }
  /// Adds to `data()`, which may move. False at the end. Throws an Error if `data()` is already too long, or if
  /// the file expands too far.
  bool fill();

  /// Without its ending, which may be that of any system. It lasts until the next call.
  std::optional<std::string_view> line();

  /// Whether the compressed data broke off.
  [[nodiscard]] bool is_cut() const { return is_cut_; }
  /// Whether the line just read was the last, and had no ending.
  [[nodiscard]] bool is_unterminated() const { return is_unterminated_; }
  [[nodiscard]] std::uint64_t file_bytes() const { return file_bytes_; }

 private:
  enum class Encoding : std::uint8_t { unknown, bytes, utf16_little, utf16_big };

  void recognise(std::string_view start);
  void decode_utf16();

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string buffer_;
  std::string wide_;  ///< UTF-16 that is yet to be decoded.
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::uint64_t file_bytes_ = 0;
  std::uint64_t plain_bytes_ = 0;
  Encoding encoding_ = Encoding::unknown;
  char newline_ = 0;
  bool is_cut_ = false;
  bool is_unterminated_ = false;
};

/// The text itself if it is valid UTF-8, and otherwise its reading as Latin-1.
std::string as_utf8(std::string_view text);

}  // namespace culprit::formats::text
