#pragma once

// What all readers of separated values share.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "formats/text/input.hpp"
#include "formats/text/numbers.hpp"

namespace culprit::formats::text {

inline constexpr std::size_t most_columns = 4096;
inline constexpr int most_lines_in_field = 100;
/// That may come before a header.
inline constexpr int most_title_lines = 100;

/// One record's fields. Its strings are used again, so a row allocates nothing.
class Row {
 public:
  /// False if a quoted field goes on in the next line.
  bool split(std::string_view line, char separator, bool continues = false) {
    if (!continues) start(0);
    bool is_quoted = continues;
    for (std::size_t i = 0; i < line.size(); ++i) {
      std::string& field = fields_[size_ - 1];
      if (line[i] == '"' && is_quoted) {
        is_quoted = line.substr(i + 1).starts_with('"');
        if (is_quoted) field += line[++i];
      } else if (line[i] == '"' && trim(field).empty()) {
        is_quoted = true;
      } else if (line[i] == separator && !is_quoted && size_ < most_columns) {
        start(size_);
      } else {
        field += line[i];
      }
    }
    if (is_quoted) fields_[size_ - 1] += ' ';
    return !is_quoted;
  }

  /// Puts a name that has separators but no quotes together again.
  void shorten_to(std::size_t size, std::size_t name, char separator) {
    for (; size_ > size; --size_) {
      (fields_[name] += separator) += fields_[name + 1];
      std::rotate(fields_.begin() + static_cast<std::ptrdiff_t>(name) + 1,
                  fields_.begin() + static_cast<std::ptrdiff_t>(name) + 2,
                  fields_.begin() + static_cast<std::ptrdiff_t>(size_));
    }
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  std::string_view operator[](std::size_t i) const { return i < size_ ? trim(fields_[i]) : ""; }

 private:
  void start(std::size_t index) {
    size_ = index + 1;
    if (fields_.size() < size_) fields_.resize(size_);
    fields_[index].clear();
  }

  std::vector<std::string> fields_;
  std::size_t size_ = 0;
};

/// A column's title as it is compared: trimmed, in lower case, and with spaces for underscores.
std::string lower(std::string_view text);

bool is_remark(std::string_view line);

/// The commonest in a header.
char separator_of(std::string_view line);

/// The power of ten from a unit such as " (ms)" to nanoseconds, which is `bare` for no unit.
std::optional<int> power_of(std::string unit, int bare);

/// The same for a field that is nothing but a unit of time, as in a row of units under the header.
std::optional<int> time_unit(std::string_view field);

}  // namespace culprit::formats::text
