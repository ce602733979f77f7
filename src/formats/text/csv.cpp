#include "formats/text/csv.hpp"

#include <cctype>

namespace culprit::formats::text {

std::string lower(std::string_view text) {
  std::string all(trim(text));
  for (char& c : all) c = c == '_' ? ' ' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return all;
}

bool is_remark(std::string_view line) {
  return trim(line).empty() || line.starts_with('#') || starts_with_any(line, {"sep=", "\"sep="});
}

std::optional<int> power_of(std::string unit, int bare) {
  const bool has_mu = contains_any(unit, {"µ", "μ", "\xB5"});
  std::erase_if(unit, [](char c) { return c < 'a' || c > 'z'; });
  if (unit.empty() && !has_mu) return bare;
  if (unit == "ns" || unit.starts_with("nano")) return 0;
  if (has_mu || unit == "us" || unit.starts_with("micro")) return 3;
  if (unit == "ms" || unit.starts_with("milli")) return 6;
  return unit == "s" || unit.starts_with("sec") ? std::optional(9) : std::nullopt;
}

char separator_of(std::string_view line) {
  char commonest = ',';
  for (const char separator : {';', '\t', '|'}) {
    if (std::ranges::count(line, separator) > std::ranges::count(line, commonest)) commonest = separator;
  }
  return commonest;
}

std::string plain_number(std::string_view text) {
  std::string number(trim(text));
  for (const std::string_view space : {"\xC2\xA0", "\xE2\x80\xAF", " ", "'"}) {
    for (std::size_t at = 0; (at = number.find(space, at)) != std::string::npos;) number.erase(at, space.size());
  }
  // Of a point and a comma the later one is the decimal mark, unless it is one of several commas.
  const std::size_t last = number.find_last_of(".,");
  if (last == std::string::npos) return number;
  const char mark = number[last];
  std::erase(number, mark == ',' ? '.' : ',');
  if (std::ranges::count(number, ',') > 1) std::erase(number, ',');
  std::ranges::replace(number, ',', '.');
  return number;
}

}  // namespace culprit::formats::text
