#pragma once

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
};

/// The way from a variable to a part of it. Each offset but the last leads to a pointer, which is followed.
struct Access {
  std::vector<std::uint64_t> offsets{0};
  Type type;
};

}  // namespace culprit::symbols
