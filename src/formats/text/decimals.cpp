#include "formats/text/decimals.hpp"

#include <fmt/format.h>

#include <set>

#include "formats/text/csv.hpp"

namespace culprit::formats::text {
namespace {

constexpr std::size_t group_digits = 3;

bool is_digits(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

/// As in 1,000,000, or India's 10,00,000.
bool are_thousands(const std::vector<std::string_view>& groups) {
  const auto is_inner = [](std::string_view group) { return group.size() == group_digits || group.size() == 2; };
  return !groups.front().empty() && groups.front().size() <= group_digits && !groups.front().starts_with('0') &&
         groups.back().size() == group_digits && std::all_of(groups.begin() + 1, groups.end(), is_inner);
}

/// Most numbers are, and a trace has millions.
bool is_plainly_written(std::string_view text) {
  const std::size_t point = std::min(text.find('.'), text.size());
  const std::string_view decimals = text.substr(std::min(point + 1, text.size()));
  return is_digits(text.substr(0, point)) && is_digits(decimals) && decimals.size() != group_digits;
}

}  // namespace

std::optional<std::string> plain_number(std::string_view text, char decimal_mark) {
  constexpr char gap = '\'';
  std::string number(trim(text));
  const auto respell = [&](std::string_view old, char other) {
    for (std::size_t at = 0; (at = number.find(old, at)) != std::string::npos; ++at)
      number.replace(at, old.size(), 1, other);
  };
  respell("\u2212", '-');
  for (const char* spelling : {"\u00A0", "\u202F", "\u2009", "\u2019", " ", decimal_mark == '.' ? "," : "."})
    respell(spelling, gap);
  const std::size_t begin = starts_with_any(number, {"+", "-"}) ? 1 : 0;
  const std::size_t end = std::min(number.find_first_not_of("0123456789'", begin), number.size());
  const std::vector<std::string_view> groups = split(std::string_view(number).substr(begin, end - begin), gap);
  const std::string_view rest = std::string_view(number).substr(end);
  const std::string_view after_mark = rest.substr(rest.starts_with(decimal_mark) ? 1 : 0);
  if (after_mark.find_first_not_of("0123456789eE+-") != std::string_view::npos ||
      number.find_first_of("0123456789") == std::string::npos)
    return std::nullopt;
  if (number.find(gap) != std::string::npos && (groups.size() < 2 || !are_thousands(groups) || !is_digits(after_mark)))
    return std::nullopt;
  std::erase(number, gap);
  std::ranges::replace(number, decimal_mark, '.');
  return number;
}

std::optional<std::string_view> NumberColumns::read(std::string_view text, std::size_t column, bool is_whole) {
  if (is_plainly_written(text)) return text;
  const std::optional<std::string> by_point = plain_number(text, '.');
  const std::optional<std::string> by_comma = plain_number(text, ',');
  if (!by_point && !by_comma) return text;
  if (!by_point || !by_comma || by_point == by_comma) return plain_ = by_point ? *by_point : *by_comma;
  if (habits_.empty()) survey();
  const char mark = decimal_mark_for(text, column, is_whole);
  if (mark == 0) return std::nullopt;
  return plain_ = mark == '.' ? *by_point : *by_comma;
}

void NumberColumns::survey() {
  for (const std::size_t column : layout_.columns) habits_[column] = {};
  Input input(path_);
  Row row;
  std::size_t undecided = habits_.size();
  bool continues = false;
  std::optional<std::string_view> line;
  for (std::int64_t number = 0; undecided > 0 && (line = input.line()); ++number) {
    if (number < layout_.lines_before || (!continues && is_remark(*line))) continue;
    continues = !row.split(*line, layout_.separator, continues);
    if (continues) continue;
    for (auto& [column, habits] : habits_) {
      if (habits.decimal_mark != 0) continue;
      const std::optional<std::string> by_point = plain_number(row[column], '.');
      const std::optional<std::string> by_comma = plain_number(row[column], ',');
      habits.has_bare_numbers |= by_point && by_point == by_comma;
      if (by_point.has_value() == by_comma.has_value()) continue;
      habits.decimal_mark = by_point ? '.' : ',';
      --undecided;
    }
  }
}

char NumberColumns::decimal_mark_for(std::string_view text, std::size_t column, bool is_whole) const {
  const Habits own = habits_.contains(column) ? habits_.at(column) : Habits();
  if (own.decimal_mark != 0) return own.decimal_mark;
  std::set<char> others;
  for (const auto& [other, habits] : habits_) {
    if (habits.decimal_mark != 0) others.insert(habits.decimal_mark);
  }
  if (others.size() == 1) return *others.begin();
  // Spreadsheets separate columns with semicolons where the comma is the decimal mark.
  const bool has_semicolons = layout_.separator == ';';
  if (contains(text, ".")) return has_semicolons ? 0 : '.';
  return has_semicolons && !is_whole && !own.has_bare_numbers ? ',' : 0;
}

std::pair<std::string, std::string> describe_ambiguity(std::string_view text) {
  const char mark = contains(text, ".") ? '.' : ',';
  const std::string whole = plain_number(text, mark == '.' ? ',' : '.').value_or("");
  const std::string fraction = plain_number(text, mark).value_or("");
  return {fmt::format("'{}' could be {} or {}, and no other number in the table shows which", text, whole, fraction),
          fmt::format("Write the numbers with nothing between thousands, or with a fourth decimal: {} or {}0", whole,
                      fraction)};
}

}  // namespace culprit::formats::text
