#pragma once

#include <charconv>
#include <optional>
#include <string_view>

#include "base/units.hpp"

namespace culprit::formats::text {

/// A decimal number times 10 to the `power`, rounded to a whole one. No digit is lost, as it would be in a double.
/// Nothing if it is no number, or beyond `events::latest_time`.
std::optional<Ns> parse_time(std::string_view text, int power);

/// Takes a whole number off the front, and one separator after it.
inline std::optional<std::uint64_t> take_number(std::string_view& text) {
  std::uint64_t number = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem != std::errc()) return std::nullopt;
  text.remove_prefix(std::min<std::size_t>(end - text.data() + 1, text.size()));
  return number;
}

/// Whether `one` comes first when runs of digits count as numbers: "rank2" before "rank10".
bool sorts_before(std::string_view one, std::string_view other);

}  // namespace culprit::formats::text
