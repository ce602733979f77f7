#pragma once

// Memory for everything that grows with a trace. Past a budget it comes from an unnamed file, whose pages are given
// back to the kernel whenever the process nears its limit.

#include <cstddef>
#include <cstdint>

namespace culprit {

struct Block {
  enum class Kind : std::uint8_t { heap, mapped, spilled };
  void* data = nullptr;
  std::size_t bytes = 0;
  Kind kind = Kind::heap;
};

/// Makes it at least `bytes` long, with its first `kept` bytes unchanged. Throws an Error if the disk is full.
void grow_block(Block& block, std::size_t bytes, std::size_t kept);
void free_block(Block& block);
/// Gives back the whole pages in a range that will not be read again.
void discard_range(const Block& block, std::size_t from, std::size_t to);

/// For the whole process, from now on. There is no limit until this is called.
void limit_memory(std::uint64_t bytes, bool is_chosen = false);
std::uint64_t memory_limit();
/// Whether the user has set it.
bool is_memory_limit_chosen();
/// Half of what the machine has free, or of what its control group allows.
std::uint64_t default_memory_limit();

}  // namespace culprit
