#pragma once

// A table of separated values, as people save them.

#include <fmt/format.h>

#include <functional>

#include "base/error.hpp"
#include "formats/text/csv.hpp"

namespace culprit::models {

/// Throws an Error that names the file.
inline formats::text::Input open_text(const Path& path) {
  try {
    return formats::text::Input(path);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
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
    titles.clear();
    for (std::size_t i = 0; i < std::max<std::size_t>(width(), 1); ++i)
      titles.push_back(formats::text::as_utf8(row[i]));
  }

  /// False at the end. Empty rows, and the header over again, are skipped.
  bool next_row() {
    while (std::optional<std::string_view> line = next_line()) {
      bool is_whole = row.split(*line, separator);
      for (int i = 0; !is_whole && i < formats::text::most_lines_in_field && (line = input_.line()); ++i, ++line_)
        is_whole = row.split(*line, separator, true);
      if (!is_whole) fail("a quotation mark is never closed", "Close it, or double one that is part of a name");
      if (row[0] != titles[0] || row[titles.size() - 1] != titles.back()) return true;
    }
    if (input_.is_cut()) fail("the compressed data break off", "Copy the file again");
    return false;
  }

  /// If the field is nothing but a unit of time, as in a row of units under the header: its power of ten.
  [[nodiscard]] std::optional<int> unit_at(std::size_t column) const {
    const std::string field = formats::text::lower(row[column]);
    const bool is_plain = (field.size() <= 3 || starts_with_any(field, {"(", "["})) &&
                          field.find_first_of("0123456789") == std::string::npos;
    const std::optional<int> power = is_plain ? formats::text::power_of(field, -1) : std::nullopt;
    return power == -1 ? std::nullopt : power;
  }

  /// Without the empty fields at its end.
  [[nodiscard]] std::size_t width() const {
    std::size_t size = row.size();
    while (size > 0 && row[size - 1].empty()) --size;
    return size;
  }
  /// Whether the row is the last, and may have been cut short.
  [[nodiscard]] bool is_unterminated() const { return input_.is_unterminated(); }

  [[noreturn]] void fail(std::string_view cause, std::string_view remedy) const {
    throw Error(fmt::format("{}, line {}: {}. {}.", path_.string(), line_, cause, remedy));
  }

 private:
  std::optional<std::string_view> next_line() {
    for (std::optional<std::string_view> line; (line = input_.line());) {
      ++line_;
      // A spreadsheet's error, such as #DIV/0! or #N/A, is a row that lacks a value.
      const bool is_error =
          !titles.empty() && starts_with_any(*line, {"#DIV/", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"});
      if ((is_error || !formats::text::is_remark(*line)) &&
          line->find_first_not_of(",;\t|\" ") != std::string_view::npos)
        return latest_ = *line;
    }
    return std::nullopt;
  }

  Path path_;
  formats::text::Input input_;
  std::string latest_;
  std::int64_t line_ = 0;
};

}  // namespace culprit::models
