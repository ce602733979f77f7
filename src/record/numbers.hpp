#pragma once

// How a recording stores numbers: LEB128, with signed 32-bit ones and differences of times in zigzag form.

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace culprit::record {

inline constexpr std::size_t longest_number = 10;

constexpr std::uint64_t zigzag(std::int64_t number) {
  return static_cast<std::uint64_t>(number) << 1U ^ static_cast<std::uint64_t>(number >> 63U);
}
constexpr std::int64_t unzigzag(std::uint64_t code) { return static_cast<std::int64_t>(code >> 1U ^ (0 - code % 2)); }

/// Returns the position after it.
template <class T>
char* put_number(char* at, T number) {
  auto rest = static_cast<std::uint64_t>(number);
  if constexpr (std::is_same_v<T, std::int32_t>) rest = zigzag(number);
  for (; rest >= 0x80; rest >>= 7U) *at++ = static_cast<char>(rest | 0x80U);
  *at = static_cast<char>(rest);
  return at + 1;
}

/// Takes it off the front of `bytes`. False if it is cut short or too long.
template <class T>
bool take_number(std::string_view& bytes, T& number) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte >= 0x80) continue;
    number = static_cast<T>(std::is_same_v<T, std::int32_t> ? unzigzag(value) : value);
    return true;
  }
  return false;
}

}  // namespace culprit::record
