#pragma once

// The runtime never unwinds. It copies a stack's bytes once for each call path, and the launcher unwinds them.

#include <cstddef>
#include <cstdint>

#include "runtime/thread.hpp"
#include "runtime/x86_64.hpp"

namespace culprit::runtime {

/// Notes that return addresses may point into this range.
void mark_code(std::uint64_t begin, std::uint64_t end);

/// How many bytes above `stack` are safe to read, up to `most`.
std::size_t readable_stack(const Thread& thread, std::uint64_t stack, std::size_t most);

enum class Need : std::uint8_t {
  slight,  ///< The call may well turn out too brief to matter.
  usual,
  in_this_chunk,  ///< The call may deadlock, and of a killed launcher only the latest chunks are left.
  exact,          ///< The call was long, so no other stack of managed frames may stand in for its own.
};

/// Returns a key for the call path, and makes sure that it is defined and that the chunk still has room for a call. For
/// a slight need it may return 0.
std::uint32_t define_stack(Thread& thread, const Origin& origin, Need need = Need::usual);

/// The same in a few nanoseconds, for a path that the thread has taken before.
std::uint32_t known_stack(Thread& thread, const Origin& origin);

inline KnownPath& path_for(Thread& thread, const Origin& origin) {
  return thread.paths[(origin.caller ^ origin.stack << 16U) * 0x9E3779B97F4A7C15 >> 58U];
}

/// The key of the last path with this caller at this depth, or 0.
inline std::uint32_t likely_stack(Thread& thread, const Origin& origin) {
  const KnownPath& path = path_for(thread, origin);
  return path.caller == origin.caller && path.stack == origin.stack ? path.last_whole_key : 0;
}

}  // namespace culprit::runtime
