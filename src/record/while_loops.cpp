#include "record/while_loops.hpp"

#include <algorithm>
#include <ranges>

#include "base/text.hpp"

namespace culprit::record {
namespace {

std::size_t indent_of(std::string_view line) { return line.find_first_not_of(" \t"); }

bool has_code(std::string_view line) {
  const std::string_view text = trim(line);
  return !text.empty() && text != "{" && !starts_with_any(text, {"//", "/*", "#"});
}

bool starts_loop(std::string_view line) {
  return starts_with_any(trim(line), {"while ", "while("}) &&
         !contains_any(line, {"while (true)", "while(true)", "while (1)", "while(1)", "while True:", "while 1:"});
}

}  // namespace

bool is_whole_while_loop(std::span<const std::string_view> lines, std::size_t index) {
  const std::string_view line = lines[index];
  if (!has_code(line) || std::ranges::count(line, ';') > 1) return false;
  const auto later = lines.subspan(index + 1);
  const auto next = std::ranges::find_if(later, has_code);
  const std::size_t next_indent = next == later.end() ? 0 : indent_of(*next);
  if (starts_loop(line)) return next_indent <= indent_of(line);
  const auto earlier = lines.first(index) | std::views::reverse;
  const auto head = std::ranges::find_if(earlier, has_code);
  return head != earlier.end() && starts_loop(*head) && !contains(*head, ";") && indent_of(*head) < indent_of(line) &&
         next_indent <= indent_of(*head);
}

}  // namespace culprit::record
