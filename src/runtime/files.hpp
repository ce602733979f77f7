#pragma once

#include <cstdint>

#include "runtime/thread.hpp"

namespace culprit::runtime {

/// A number for what a descriptor refers to, equal in every process, or 0. Records the file's kind and name once.
/// `other_end` is the identity of a socket's peer, where known.
std::uint64_t identify_file(Thread& thread, int descriptor, std::uint64_t other_end = 0);

}  // namespace culprit::runtime
