#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace culprit::symbols {

/// What a value of at most 8 bytes is.
struct Type {
  enum class Kind : std::uint8_t { integer, unsigned_integer, boolean, real, pointer, function_pointer };

  Kind kind = Kind::integer;
  std::uint64_t size = 0;
  std::string name;
  std::string signature;  ///< Of the function that it points to. Empty if unknown.
  std::vector<std::pair<std::string, std::int64_t>> enumerators;

  /// A value's bits as a number with a sign.
  [[nodiscard]] std::int64_t to_signed(std::uint64_t bits) const {
    const std::uint64_t unused = 64 - 8 * size;
    return static_cast<std::int64_t>(bits << unused) >> unused;
  }
  [[nodiscard]] double to_number(std::uint64_t bits) const {
    if (kind == Kind::real)
      return size == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
    return kind == Kind::integer ? static_cast<double>(to_signed(bits)) : static_cast<double>(bits);
  }
};

/// The way from a variable to a part of it. Each offset but the last leads to a pointer, which is followed.
struct Access {
  std::vector<std::uint64_t> offsets{0};
  Type type;
};

}  // namespace culprit::symbols
