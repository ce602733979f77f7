// Where blocks come from, so that a contended line or a faulting page can be named. A site's first blocks are recorded,
// and then ever fewer. For the rest a wrapper costs a hash and a jump.

#include <sys/mman.h>

#include <bit>
#include <cstddef>

#include "runtime/calls.hpp"
#include "runtime/chunks.hpp"
#include "runtime/stacks.hpp"

namespace culprit::runtime {
namespace {

constexpr std::size_t copied_bytes = 2048;
constexpr std::size_t large_bytes = 64U << 10U;
constexpr std::uint16_t first_blocks = 64;
constexpr std::int64_t price_ns = 1'000'000;
constexpr std::int64_t burst = 512;
/// Later threads start with their burst spent, or a program that starts one for each task would have no budget at all.
constexpr std::uint64_t most_threads_with_burst = 512;

/// Whose freeing is worth recording.
constinit std::array<std::atomic<const void*>, 4096> recorded{};

std::atomic<const void*>& entry_for(const void* block) {
  return recorded[address_of(block) * 0x9E3779B97F4A7C15 >> 52U];
}

/// Every `new` calls from one place, so the depth of the stack and the size tell the sites apart too.
[[gnu::always_inline]] inline bool is_wanted(std::size_t size, const void* caller, const void* stack) {
  Thread* thread = this_thread;
  if (thread == nullptr) return false;
  if (size >= large_bytes) return true;
  if (thread->unwatched_allocations > 0) {
    --thread->unwatched_allocations;
    return false;
  }
  const std::uint64_t hash =
      (address_of(caller) ^ address_of(stack) << 20U ^ std::bit_width(size)) * 0x9E3779B97F4A7C15;
  AllocationSite& site = thread->allocation_sites[hash >> 56U];
  if (site.tag != static_cast<std::uint16_t>(hash >> 40U)) site = {static_cast<std::uint16_t>(hash >> 40U)};
  if (site.skips > 0) {
    --site.skips;
    return false;
  }
  if (site.seen < first_blocks + 64) ++site.seen;
  site.skips = site.seen <= first_blocks ? 0 : (1U << (site.seen - first_blocks) / 4) - 1;
  return true;
}

void note_block(const Origin& origin, const void* block, std::size_t size) {
  Thread* thread = block != nullptr && block != MAP_FAILED && size > 0 && this_thread->id != 0
                       ? recorder_for(wire::allocations)
                       : nullptr;
  if (thread == nullptr) return;
  const Bookkeeping guard(*thread);
  const std::int64_t time_ns = now();
  if (thread->ticket > most_threads_with_burst && thread->allocation_debt_ns == 0)
    thread->allocation_debt_ns = thread->started_ns + (burst + 1) * price_ns;
  // Small blocks leave a part of the budget for large ones.
  if (thread->allocation_debt_ns - time_ns > burst * price_ns * (size >= large_bytes ? 2 : 1) ||
      runtime.arena->is_running_out()) {
    thread->unwatched_allocations = 4096;
    return;
  }
  thread->allocation_debt_ns = std::max(thread->allocation_debt_ns, time_ns) + price_ns;
  entry_for(block).store(block, std::memory_order_relaxed);
  append(*thread,
         wire::AllocationRecord{time_ns, address_of(block), size, origin.wrapper, origin.caller, origin.stack,
                                origin.frame},
         reinterpret_cast<const void*>(origin.stack), readable_stack(*thread, origin.stack, copied_bytes));
}

[[gnu::noinline]] void note_freeing(const void* block) {
  entry_for(block).store(nullptr, std::memory_order_relaxed);
  Thread* thread = this_thread != nullptr && this_thread->id != 0 ? recorder_for(wire::allocations) : nullptr;
  if (thread == nullptr) return;
  const Bookkeeping guard(*thread);
  append(*thread, wire::AllocationRecord{now(), address_of(block)});
}

[[gnu::always_inline]] inline void forget(const void* block) {
  if (entry_for(block).load(std::memory_order_relaxed) == block && block != nullptr) [[unlikely]]
    note_freeing(block);
}

/// A wrapper tail-calls it.
template <class... Arguments>
[[gnu::noinline]] void* allocate(std::uint64_t wrapper, std::size_t size, void* (*real)(Arguments...),
                                 Arguments... arguments) {
  void* block = real(arguments...);
  note_block(origin_of(wrapper, __builtin_frame_address(0)), block, size);
  return block;
}

}  // namespace

#define WRAP_ALLOCATION(name, bytes, ...)                                                                            \
  if (!is_wanted(bytes, __builtin_return_address(0), __builtin_dwarf_cfa())) return CULPRIT_REAL(name)(__VA_ARGS__); \
  return allocate(here(), bytes, CULPRIT_REAL(name), __VA_ARGS__)

CULPRIT_WRAP_IN(allocator, void*, malloc, std::size_t size) { WRAP_ALLOCATION(malloc, size, size); }
CULPRIT_WRAP_IN(allocator, void*, aligned_alloc, std::size_t alignment, std::size_t size) {
  WRAP_ALLOCATION(aligned_alloc, size, alignment, size);
}
CULPRIT_WRAP_IN(allocator, void*, memalign, std::size_t alignment, std::size_t size) {
  WRAP_ALLOCATION(memalign, size, alignment, size);
}

CULPRIT_WRAP_IN(allocator, void*, calloc, std::size_t count, std::size_t size) {
  WRAP_ALLOCATION(calloc, count * size, count, size);
}

CULPRIT_WRAP_IN(allocator, void*, realloc, void* block, std::size_t size) {
  forget(block);
  WRAP_ALLOCATION(realloc, size, block, size);
}

CULPRIT_WRAP_IN(allocator, int, posix_memalign, void** block, std::size_t alignment, std::size_t size) {
  const int result = CULPRIT_REAL(posix_memalign)(block, alignment, size);
  if (result == 0 && is_wanted(size, __builtin_return_address(0), __builtin_dwarf_cfa()))
    note_block(CULPRIT_HERE, *block, size);
  return result;
}

CULPRIT_WRAP_IN(allocator, void, free, void* block) {
  forget(block);
  CULPRIT_REAL(free)(block);
}

#define WRAP_MAPPING(name)                                                                                    \
  CULPRIT_WRAP_IN(glibc_by_call, void*, name, void* place, std::size_t size, int access, int flags, int file, \
                  off_t offset) {                                                                             \
    void* block = CULPRIT_REAL(name)(place, size, access, flags, file, offset);                               \
    if (this_thread != nullptr && (access & PROT_WRITE) != 0) note_block(CULPRIT_HERE, block, size);          \
    return block;                                                                                             \
  }
WRAP_MAPPING(mmap)
WRAP_MAPPING(mmap64)

CULPRIT_WRAP_IN(glibc_by_call, int, munmap, void* block, std::size_t size) {
  forget(block);
  return CULPRIT_REAL(munmap)(block, size);
}

}  // namespace culprit::runtime
