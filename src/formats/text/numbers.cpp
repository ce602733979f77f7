#include "formats/text/numbers.hpp"

#include <cstring>

#include "base/text.hpp"
#include "formats/events/shard.hpp"

namespace culprit::formats::text {

std::optional<Ns> parse_time(std::string_view text, int power) {
  text = trim(text);
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  __extension__ __int128 value = 0;
  std::int64_t exponent = power;
  bool has_point = false;
  bool has_digit = false;
  for (; !text.empty() && text[0] != 'e' && text[0] != 'E'; text.remove_prefix(1)) {
    if (text[0] == '.' && !std::exchange(has_point, true)) continue;
    if (text[0] < '0' || text[0] > '9') return std::nullopt;
    has_digit = true;
    const bool fits = value >> 100U == 0;
    if (fits) value = value * 10 + (text[0] - '0');
    exponent += (fits ? 0 : 1) - (has_point ? 1 : 0);
  }
  if (!text.empty()) {
    text.remove_prefix(text.substr(1).starts_with('+') ? 2 : 1);
    int stated = 0;
    const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), stated);
    if (problem != std::errc() || end != text.data() + text.size()) return std::nullopt;
    exponent += stated;
  }
  for (; exponent > 0 && value != 0 && value <= events::latest_time; --exponent) value *= 10;
  for (; exponent < 0 && value != 0; ++exponent) value = (value + (exponent == -1 ? 5 : 0)) / 10;
  if (!has_digit || value > events::latest_time) return std::nullopt;
  return static_cast<Ns>(is_negative ? -value : value);
}

bool sorts_before(std::string_view one, std::string_view other) {
  return strverscmp(std::string(one).c_str(), std::string(other).c_str()) < 0;
}

}  // namespace culprit::formats::text
