#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace culprit {

/// Valid UTF-8 with no control characters, so that a user's text cannot drive the terminal or break JSON.
std::string printable(std::string_view text);

/// The words as one would type them into a shell.
std::string shell_join(const std::vector<std::string>& words);

/// The words of a command line. One that needs a shell is given to one.
std::vector<std::string> shell_split(const std::string& line);

std::string_view trim(std::string_view text);
std::string_view base_name(std::string_view path);
std::vector<std::string_view> split(std::string_view text, char separator);
/// Without a byte order mark. They end at line feeds, or at carriage returns if there are none.
std::vector<std::string_view> lines_of(std::string_view text);

/// At most `width` bytes of `text`, cut between characters, with "..." if any were dropped.
std::string shorten(std::string_view text, std::size_t width);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

inline bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

inline bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

}  // namespace culprit
