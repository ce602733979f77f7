#pragma once

#include <tsl/robin_map.h>

#include <array>
#include <cstdint>

namespace culprit {

template <std::size_t Count>
using Words = std::array<std::uint64_t, Count>;

constexpr std::uint64_t word_of(std::uint32_t high, std::uint32_t low) { return std::uint64_t{high} << 32U | low; }

struct WordHash {
  std::size_t operator()(std::uint64_t word) const {
    __extension__ using Wide = unsigned __int128;
    const Wide product = Wide{word} * 0x9e3779b97f4a7c15U;
    return static_cast<std::size_t>(product ^ product >> 64U);
  }
  template <std::size_t Count>
  std::size_t operator()(const Words<Count>& words) const {
    std::size_t hash = 0;
    for (const std::uint64_t word : words) hash = (*this)(hash ^ word);
    return hash;
  }
};

struct WordEqual {
  bool operator()(std::uint64_t one, std::uint64_t other) const { return one == other; }
  template <std::size_t Count>
  bool operator()(const Words<Count>& one, const Words<Count>& other) const {
    std::uint64_t difference = 0;
    for (std::size_t i = 0; i < Count; ++i) difference |= one[i] ^ other[i];
    return difference == 0;
  }
};

/// For loops over events: it does not allocate for each entry. Its order means nothing, and entries move.
template <class Key, class Value>
using FlatMap = tsl::robin_map<Key, Value, WordHash, WordEqual>;

}  // namespace culprit
