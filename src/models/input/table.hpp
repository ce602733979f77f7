#pragma once

// A table of separated values, as people save them.

#include <fmt/format.h>

#include <functional>

#include "base/error.hpp"
#include "formats/text/csv.hpp"
#include "formats/text/decimals.hpp"

namespace culprit::models {

/// Puts the file's name into any Error that `read` throws.
template <class Read>
auto naming_file(const Path& path, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

inline formats::text::Input open_text(const Path& path) {
  return naming_file(path, [&] { return formats::text::Input(path); });
}

class TextTable {
 public:
  /// Skips any title, up to the line that `is_header` accepts.
  TextTable(const Path& path, const std::function<bool(const std::vector<std::string>&)>& is_header)
      : path_(path), input_(open_text(path)) {
    for (int tried = 0; titles.empty() && tried < formats::text::most_title_lines; ++tried) {
      if (!next_line()) break;
      take_as_header();
      if (!is_header(titles)) titles.clear();
    }
  }

  std::vector<std::string> titles;  ///< Empty if there is no header.
  char separator = ',';
  formats::text::Row row;

  /// The latest line, with its own separator.
  void take_as_header() {
    row.split(latest_, separator = formats::text::separator_of(latest_));
    header_line_ = latest_;
    header_number_ = line_;
    titles.clear();
    for (std::size_t i = 0; i < std::max<std::size_t>(width(), 1); ++i)
      titles.push_back(formats::text::as_utf8(row[i]));
  }

  /// False at the end. Empty rows, and the header over again, are skipped.
  bool next_row() {
    while (std::optional<std::string_view> line = next_line()) {
      bool is_whole = row.split(*line, separator);
      for (int i = 0; !is_whole && i < formats::text::most_lines_in_field && (line = read_line()); ++i, ++line_)
        is_whole = row.split(*line, separator, true);
      if (!is_whole) fail("a quotation mark is never closed", "Close it, or double one that is part of a name");
      if (row[0] != titles[0] || row[titles.size() - 1] != titles.back()) return true;
    }
    if (input_.is_cut()) fail("the compressed data break off", "Copy the file again");
    return false;
  }

  [[nodiscard]] const std::string& header_line() const { return header_line_; }
  [[nodiscard]] const std::string& line() const { return latest_; }
  /// False if the latest line's fields are separated by something else than the header's.
  [[nodiscard]] bool keeps_separator() const {
    const char own = formats::text::separator_of(latest_);
    return own == separator || !contains(latest_, {&own, 1});
  }

  /// These columns hold numbers, which share a decimal mark.
  void expect_numbers(std::vector<std::size_t> columns) {
    numeric_ = std::move(columns);
    numbers_ = {path_, {.separator = separator, .lines_before = header_number_, .columns = numeric_}};
  }

  /// As NumberColumns::read, but it fails for a number that stays ambiguous.
  std::string_view number_at(std::size_t column, bool is_whole = false) {
    const auto plain = naming_file(path_, [&] { return numbers_.read(row[column], column, is_whole); });
    if (plain) return *plain;
    const auto [cause, remedy] = formats::text::describe_ambiguity(row[column]);
    fail(cause, remedy);
  }

  /// Between commas, 1,000 with no quotes is two fields. The row need not be too wide, since its last may be empty.
  void refuse_split_numbers() const {
    const auto is_digits = [](std::string_view field) {
      return !field.empty() && field.size() <= 3 && field.find_first_not_of("0123456789") == std::string_view::npos;
    };
    for (const std::size_t column : numeric_) {
      const std::string_view next = row[column + 1];
      if (separator != ',' || !is_digits(row[column]) || row[column].starts_with('0') || !is_digits(next) ||
          next.size() < 3 || !next.starts_with('0') || std::ranges::count(numeric_, column + 1) == 0)
        continue;
      fail(fmt::format("'{},{}' could be one number or two", row[column], next),
           "Write numbers with nothing between thousands and no leading zeros");
    }
  }

  /// Without the empty fields at its end.
  [[nodiscard]] std::size_t width() const {
    std::size_t size = row.size();
    while (size > 0 && row[size - 1].empty()) --size;
    return size;
  }
  /// Whether the row is the last, and may have been cut short.
  [[nodiscard]] bool is_unterminated() const { return input_.is_unterminated(); }

  [[noreturn]] void fail(std::string_view cause, std::string_view remedy) const { fail_at(line_, cause, remedy); }
  [[noreturn]] void fail_at_header(std::string_view cause, std::string_view remedy) const {
    fail_at(header_number_, cause, remedy);
  }
  [[noreturn]] void fail_for_width() const {
    fail(fmt::format("'{}' has more fields than the header", shorten(formats::text::as_utf8(latest_), 60)),
         "Write numbers with a decimal point and nothing between thousands, or separate the columns with semicolons");
  }

 private:
  [[noreturn]] void fail_at(std::int64_t line, std::string_view cause, std::string_view remedy) const {
    throw Error(fmt::format("{}, line {}: {}. {}.", path_.string(), line, cause, remedy));
  }

  std::optional<std::string_view> read_line() {
    return naming_file(path_, [&] { return input_.line(); });
  }

  std::optional<std::string_view> next_line() {
    for (std::optional<std::string_view> line; (line = read_line());) {
      ++line_;
      if (!formats::text::is_remark(*line) && line->find_first_not_of(",;\t|\" ") != std::string_view::npos)
        return latest_ = *line;
    }
    return std::nullopt;
  }

  Path path_;
  formats::text::Input input_;
  std::string latest_;
  std::int64_t line_ = 0;
  std::string header_line_;
  std::int64_t header_number_ = 0;
  std::vector<std::size_t> numeric_;
  formats::text::NumberColumns numbers_;
};

}  // namespace culprit::models
