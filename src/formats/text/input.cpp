#include "formats/text/input.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cstring>

#include "base/error.hpp"
#include "base/expansion.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace culprit::formats::text {
namespace {

constexpr std::size_t piece = 256U << 10U;

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  const unsigned extra = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xFF80U >> extra | code >> 6 * extra));
  for (unsigned i = extra; i-- > 0;) text.push_back(static_cast<char>(0x80U | (code >> 6 * i & 0x3FU)));
}

}  // namespace

Input::Input(const Path& path) : file_(nullptr, gzclose) {
  const Descriptor file = open_regular(path);
  struct stat status{};
  if (file && fstat(file.get(), &status) == 0) file_.reset(gzdopen(dup(file.get()), "rb"));
  if (!file_)
    throw Error(fmt::format("it cannot be opened: {}. Give a regular file that you may read.", system_cause()));
  file_bytes_ = status.st_size;
  gzbuffer(file_.get(), piece / 4);
  fill();
}

void Input::recognise(std::string_view start) {
  encoding_ = Encoding::bytes;
  if (start.starts_with("\xEF\xBB\xBF")) begin_ = 3;
  if (start.size() < 2) return;
  if (start.starts_with("\xFF\xFE") || (start[0] != 0 && start[1] == 0)) encoding_ = Encoding::utf16_little;
  if (start.starts_with("\xFE\xFF") || (start[0] == 0 && start[1] != 0)) encoding_ = Encoding::utf16_big;
}

void Input::decode_utf16() {
  const std::size_t high = encoding_ == Encoding::utf16_big ? 0 : 1;
  const auto unit = [&](std::size_t at) -> char32_t {
    return static_cast<unsigned char>(wide_[at + high]) * 256U + static_cast<unsigned char>(wide_[at + 1 - high]);
  };
  buffer_.resize(end_);
  std::size_t at = 0;
  for (; at + 2 <= wide_.size(); at += 2) {
    char32_t code = unit(at);
    if (code >= 0xD800 && code < 0xDC00) {
      if (at + 4 > wide_.size()) break;
      code = 0x10000 + ((code & 0x3FFU) << 10U | (unit(at += 2) & 0x3FFU));
    }
    if (code != 0xFEFF) append_utf8(buffer_, code);
  }
  wide_.erase(0, at);
  end_ = buffer_.size();
  buffer_.resize(end_ + padding);
}

bool Input::fill() {
  if (end_ - begin_ > longest_record) {
    throw Error(fmt::format(
        "one of its records is longer than {}, which is the limit. Check that it is a trace, and not damaged.",
        format_size(longest_record)));
  }
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  if (buffer_.size() < end_ + piece + padding) buffer_.resize(end_ + piece + padding);
  const int count = gzread(file_.get(), buffer_.data() + end_, piece);
  if (count <= 0) {
    int problem = Z_OK;
    gzerror(file_.get(), &problem);
    is_cut_ |= problem != Z_OK;
    return false;
  }
  if (plain_bytes_ > 0) show_progress("reading the file", ratio(gzoffset(file_.get()), static_cast<Ns>(file_bytes_)));
  plain_bytes_ += count;
  if (const auto excess =
          gzdirect(file_.get()) == 0 ? excess_expansion(gzoffset(file_.get()), plain_bytes_) : std::nullopt)
    throw Error(*excess + ". Check that it is not damaged, and decompress it yourself if it is sound.");
  const std::string_view fresh(buffer_.data() + end_, count);
  if (encoding_ == Encoding::unknown) recognise(fresh);
  if (encoding_ == Encoding::bytes) {
    end_ += count;
  } else {
    wide_ += fresh;
    decode_utf16();
  }
  return true;
}

std::optional<std::string_view> Input::line() {
  if (newline_ == 0) newline_ = contains(data(), "\r") && !contains(data(), "\n") ? '\r' : '\n';
  std::size_t end = data().find(newline_);
  for (std::size_t searched = data().size(); end == std::string_view::npos && fill(); searched = data().size())
    end = data().find(newline_, searched);
  if (data().empty()) return std::nullopt;
  is_unterminated_ = end == std::string_view::npos;
  std::string_view text = data().substr(0, end);
  consume(text.size() + (is_unterminated_ ? 0 : 1));
  while (text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

std::string as_utf8(std::string_view text) {
  const auto is_high = [](char byte) { return static_cast<unsigned char>(byte) >= 0x80; };
  if (std::ranges::count_if(text, is_high) == std::ranges::count_if(printable(text), is_high)) return std::string(text);
  std::string converted;
  for (const char byte : text) append_utf8(converted, static_cast<unsigned char>(byte));
  return converted;
}

}  // namespace culprit::formats::text
