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

/// Returns a key for the call path, and makes sure that it is defined and that the chunk still has room for a call. Of
/// a killed launcher only the latest chunks are left, so a call that may deadlock asks for its stack `in_this_chunk`.
std::uint32_t define_stack(Thread& thread, const Origin& origin, bool in_this_chunk = false);

/// The same in a few nanoseconds, for a path that the thread has taken before.
std::uint32_t known_stack(Thread& thread, const Origin& origin);

}  // namespace culprit::runtime
