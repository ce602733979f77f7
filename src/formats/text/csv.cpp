#include "formats/text/csv.hpp"

#include <array>
#include <cctype>

namespace culprit::formats::text {

std::string lower(std::string_view text) {
  std::string all(trim(text));
  for (char& c : all) c = c == '_' ? ' ' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return all;
}

bool is_remark(std::string_view line) {
  // A spreadsheet's error begins a row that lacks a value.
  if (starts_with_any(line, {"#DIV/", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"})) return false;
  return trim(line).empty() || line.starts_with('#') || starts_with_any(line, {"sep=", "\"sep="});
}

std::optional<int> power_of(std::string unit, int bare) {
  const bool has_mu = contains_any(unit, {"µ", "μ", "\xB5"});
  if (unit.find_first_of("0123456789") != std::string::npos) return std::nullopt;  // As in "(1/100 s)".
  std::erase_if(unit, [](char c) { return c < 'a' || c > 'z'; });
  if (unit.empty() && !has_mu) return bare;
  if (unit == "ns" || unit.starts_with("nano")) return 0;
  if (has_mu || unit == "us" || unit.starts_with("micro")) return 3;
  if (unit == "ms" || unit.starts_with("milli")) return 6;
  return unit == "s" || unit.starts_with("sec") ? std::optional(9) : std::nullopt;
}

std::optional<int> time_unit(std::string_view field) {
  std::string unit = lower(field);
  std::erase_if(unit, [](char c) { return contains("()[] .", {&c, 1}); });
  for (const std::string_view ending : {"seconds", "second", "secs", "sec"}) {
    if (unit.ends_with(ending)) unit.replace(unit.size() - ending.size(), ending.size(), "s");
  }
  constexpr std::array units{"s", "ms", "millis", "us", "µs", "μs", "\xB5s", "micros", "ns", "nanos"};
  return std::ranges::count(units, unit) > 0 ? power_of(unit, 0) : std::nullopt;
}

char separator_of(std::string_view line) {
  char commonest = ',';
  for (const char separator : {';', '\t', '|'}) {
    if (std::ranges::count(line, separator) > std::ranges::count(line, commonest)) commonest = separator;
  }
  return commonest;
}

}  // namespace culprit::formats::text
