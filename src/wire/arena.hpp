#pragma once

// The layouts that separate programs must agree on: the launcher's plan for the runtime (plan.hpp), the runtime's
// records (records.hpp) in the arena (here), and the rows of a sealed recording (sealed.hpp).
//
// The arena is one file that the launcher and every measured process map. Threads take chunks from it and append
// records; the launcher seals the chunks into the recording and gives them back. A chunk has its space before it is
// used, so a lack of space costs records and never raises SIGBUS. The launcher reserves that space ahead, and if it is
// late, a thread does so for itself.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "wire/pace.hpp"
#include "wire/plan.hpp"
#include "wire/records.hpp"

namespace culprit::wire {

inline constexpr const char* arena_variable = "CULPRIT_ARENA";
inline constexpr std::uint64_t arena_magic = 0x31'41'54'52'50'4C'55'43;  // "CULPRTA1"
inline constexpr std::size_t chunk_bytes = 32768;
inline constexpr std::uint32_t most_chunks = 8192;

inline constexpr const char* boot_file = "/proc/sys/kernel/random/boot_id";
inline constexpr const char* time_namespace_file = "/proc/self/ns/time";

/// FNV-1a, for names that both sides must hash alike.
constexpr std::uint64_t hash_text(const char* text, std::size_t length) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (std::size_t i = 0; i < length; ++i) hash = (hash ^ static_cast<unsigned char>(text[i])) * 0x100000001B3;
  return hash;
}

enum class Phase : std::uint32_t { delayed, recording, stopped };
enum class ChunkState : std::uint32_t { free, open, closed };

struct ChunkHeader {
  std::atomic<ChunkState> state;
  std::atomic<std::uint32_t> next_free;
  std::atomic<std::uint32_t> committed;  ///< Bytes of whole records.
  std::uint32_t sealed;                  ///< Bytes that are safely in the recording. Only the launcher writes it.
  std::uint32_t process;
  std::uint32_t thread;
  std::int64_t opened_ns;
  CallRecord pending;  ///< The call that the thread is in: all that a deadlock leaves.
  MessageRecord pending_message;
};

struct Chunk : ChunkHeader {
  static constexpr std::uint32_t capacity = chunk_bytes - sizeof(ChunkHeader);
  alignas(8) std::array<std::byte, capacity> records;
};
static_assert(sizeof(Chunk) == chunk_bytes);

/// Where the users of one synchronisation object meet, found by a hash of its address.
struct alignas(64) Rendezvous {
  std::atomic<std::uint64_t> object;  ///< The last object to be released here.
  std::atomic<std::int64_t> released_ns;
  std::atomic<std::uint32_t> releaser;
  std::atomic<std::uint32_t> waiters;
  // A barrier folds whole blocks of generations. The next block's fate is posted here, so that all members agree.
  std::array<std::atomic<std::uint32_t>, 2> folded_block;
  std::atomic<std::int64_t> barrier_debt_until_ns;
  /// Counts of the connections that one process has made to one Unix socket, and of those that were accepted.
  std::atomic<std::uint32_t> connected, accepted;
};

struct alignas(4096) ArenaHeader {
  std::uint64_t magic;
  Plan plan;
  std::uint32_t capacity;  ///< Chunks that the mapping spans.
  std::uint64_t boot;      ///< A hash of the kernel's boot id. A process on another host must leave the arena alone.
  std::uint64_t time_namespace;
  std::atomic<std::int64_t> realtime_lead_ns;  ///< Over the launcher's monotonic clock.
  bool has_steady_ticks;                       ///< The kernel itself tells the time by the processor's counter.
  std::atomic<Phase> phase;
  alignas(64) std::atomic<std::uint32_t> reserved;  ///< Chunks that have space.
  std::atomic<std::uint32_t> used;                  ///< Chunks that were ever taken.
  std::atomic<std::uint64_t> free_list;             ///< A change count, then the first free chunk's number plus one.
  std::atomic<std::uint64_t> dropped;               ///< Records that found no chunk.
  std::atomic<std::int64_t> heartbeat_ns;           ///< When the launcher was last alive.
  std::array<Rendezvous, 1023> rendezvous;
  Delay delay;
  alignas(64) std::atomic<std::int64_t> delayed_ns;
  std::atomic<std::int64_t> delays;
  /// The limits on memory that some process has raised by the size of the runtime's mappings, so that its children can
  /// tell.
  std::array<std::atomic<std::uint64_t>, 64> raised_limits;
  std::uint32_t launcher;    ///< Its process id. Its perf events reach only its descendants.
  bool perf_has_every_core;  ///< Otherwise only those that the launcher itself may use.
  bool may_time_kernel;      ///< Threads may have timers beside perf events, for their time in the kernel.
  Pace pace;
  Starts starts;
  std::uint32_t spanned;  ///< Chunks that the file is long enough for, with or without space.

  static constexpr std::size_t bytes_for(std::uint32_t chunks) { return sizeof(ArenaHeader) + chunks * chunk_bytes; }

  Chunk& chunk(std::uint32_t number) { return reinterpret_cast<Chunk*>(this + 1)[number]; }

  /// A chunk for the caller alone, or null. `find_space(chunk)` says whether one that has no space yet has got it. Safe
  /// in a signal handler.
  template <class FindSpace>
  Chunk* take(FindSpace find_space) {
    std::uint64_t head = free_list.load(std::memory_order_acquire);
    while (const auto first = static_cast<std::uint32_t>(head)) {
      Chunk& candidate = chunk(first - 1);
      if (free_list.compare_exchange_weak(head, changed(head, candidate.next_free.load()))) return &candidate;
    }
    std::uint32_t fresh = used.load();
    while (fresh < reserved.load() || (fresh < spanned && find_space(chunk(fresh)))) {
      if (used.compare_exchange_weak(fresh, fresh + 1)) return &chunk(fresh);
    }
    dropped.fetch_add(1, std::memory_order_relaxed);
    return nullptr;
  }

  /// Whether the launcher has fallen so far behind that threads should leave out all that they can.
  [[nodiscard]] bool is_running_out() const { return has_fewer_spare_than(4); }

  /// Whether less than one chunk in `parts` is left.
  [[nodiscard]] bool has_fewer_spare_than(std::uint32_t parts) const {
    const std::uint32_t all = reserved.load(std::memory_order_relaxed);
    return used.load(std::memory_order_relaxed) > all - all / parts &&
           static_cast<std::uint32_t>(free_list.load(std::memory_order_relaxed)) == 0;
  }

  void give_back(std::uint32_t number) {
    Chunk& spent = chunk(number);
    spent.state.store(ChunkState::free);
    spent.committed.store(0);
    spent.sealed = 0;
    spent.pending.op = Op::none;
    spent.pending_message.role = Role::none;
    std::uint64_t head = free_list.load();
    do {
      spent.next_free.store(static_cast<std::uint32_t>(head));
    } while (!free_list.compare_exchange_weak(head, changed(head, number + 1)));
  }

 private:
  static constexpr std::uint64_t changed(std::uint64_t head, std::uint32_t first) {
    return ((head >> 32U) + 1) << 32U | first;
  }
};
static_assert(sizeof(ArenaHeader) == 17 * 4096, "a killed launcher's arena must still be read");

}  // namespace culprit::wire
