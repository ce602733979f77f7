#pragma once

// Numbers as people write them. Either of a point and a comma may be the decimal mark, with the other between
// thousands, so "1,000" means nothing by itself.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace culprit::formats::text {

/// With a decimal point and nothing between thousands, or nothing if it is no number with that decimal mark.
std::optional<std::string> plain_number(std::string_view text, char decimal_mark);

/// Reads the numbers in a table. One that could be read in two ways follows the others in its column, or else those in
/// the other columns. For that the file is read a second time, at most once.
class NumberColumns {
 public:
  struct Layout {
    char separator = ',';
    std::int64_t lines_before = 0;  ///< The first row.
    std::vector<std::size_t> columns;
  };

  NumberColumns() = default;
  NumberColumns(Path path, Layout layout) : path_(std::move(path)), layout_(std::move(layout)) {}

  /// As plain_number, until the next call. What is no number comes back as it is, and what stays ambiguous as nothing.
  /// `is_whole` says that the column is likelier to hold whole numbers than fractions.
  std::optional<std::string_view> read(std::string_view text, std::size_t column, bool is_whole = false);

 private:
  struct Habits {
    char decimal_mark = 0;  ///< 0 until a number shows it.
    bool has_bare_numbers = false;
  };

  void survey();
  [[nodiscard]] char decimal_mark_for(std::string_view text, std::size_t column, bool is_whole) const;

  Path path_;
  Layout layout_;
  std::map<std::size_t, Habits> habits_;  ///< By column. Empty before the survey.
  std::string plain_;
};

/// The cause and the remedy, for a number that `read` found ambiguous.
std::pair<std::string, std::string> describe_ambiguity(std::string_view text);

}  // namespace culprit::formats::text
