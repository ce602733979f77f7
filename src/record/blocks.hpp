#pragma once

// Rows to compressed blocks and back.

#include <cstdint>
#include <functional>
#include <string>

#include "base/files.hpp"
#include "wire/sealed.hpp"

namespace culprit::record {

/// The windows that a block matters to. By default, all of them.
struct Windows {
  std::uint32_t first = 0;
  std::uint32_t last = ~std::uint32_t{0};
  auto operator<=>(const Windows&) const = default;
};

std::size_t row_count(const wire::Rows& rows);
void append_rows(wire::Rows& to, const wire::Rows& from);

/// A header and its frame.
std::string encode_block(const wire::Rows& rows, Windows windows = {});

/// Visits each whole block of a file until `visit` returns false, and returns the offset that it reached.
std::uint64_t for_each_block(const Path& file, const std::function<bool(Windows, std::string_view block)>& visit);

/// False if the block is damaged.
bool decode_block(std::string_view block, wire::Rows& rows);

/// Gives `take` the rows and the size of each block of a file, up to its first damaged one. Returns the offset of that.
std::uint64_t read_blocks(const Path& file, const std::function<void(wire::Rows&, std::size_t)>& take);
/// The same, appending them.
std::uint64_t read_blocks(const Path& file, wire::Rows& rows);

}  // namespace culprit::record
