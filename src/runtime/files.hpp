#pragma once

#include <cstdint>

#include "runtime/thread.hpp"

namespace culprit::runtime {

/// A number for what a descriptor refers to, equal in every process, or 0. Records the file's kind and name once.
/// A regular file is known by its path too, since a new one is often given the inode of one that was deleted.
/// `other_end` is the identity of a socket's peer, where known.
std::uint64_t identify_file(Thread& thread, int descriptor, std::uint64_t other_end = 0);

/// The same for a lock, which belongs to the inode by whatever name it was opened.
std::uint64_t identify_locked_file(Thread& thread, int descriptor);

}  // namespace culprit::runtime
