#pragma once

// The library that is loaded into the measured program. binding/ leads the program's calls to wrappers, which are in a
// folder for each family. A wrapper records its call (calls.hpp) in its Thread's (thread.hpp) chunk of the arena
// (chunks.hpp), and the launcher does the rest. This file has the state for one process, which is constant-initialised
// and never torn down.

#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>

#include "runtime/thread.hpp"
#include "wire/arena.hpp"

namespace culprit::runtime {

/// Lives in memory that the kernel clears in a child, so that however the child was made it cannot write to its
/// parent's chunks.
struct alignas(64) Process {
  std::atomic<std::uint32_t> id;
  std::atomic<std::uint64_t> tickets;
  std::atomic<bool> uses_channel;  ///< It has used a pipe or a socket.
  std::array<std::atomic<std::uint64_t>, 256> named_files;
  std::array<std::atomic<bool>, wire::most_chunks> slot_taken;
  std::array<std::atomic<std::uint64_t>, 8192> named_frames;
  std::atomic<std::int64_t> young_walks_debt_until_ns;

  Thread* slots() { return reinterpret_cast<Thread*>(this + 1); }

  /// True unless the file's name has been recorded lately. The caller then does that.
  bool needs_naming(std::uint64_t identity) {
    std::atomic<std::uint64_t>& named = named_files[identity % named_files.size()];
    if (named.load(std::memory_order_relaxed) == identity) return false;
    named.store(identity, std::memory_order_relaxed);
    return true;
  }
};

struct Runtime {
  wire::ArenaHeader* arena;  ///< Null before set-up, and where there is nothing to record into.
  Process* process;
  std::uint32_t slot_count;  ///< How many threads can have a state at once.
  std::uint32_t families;
  std::uint32_t last_process_id;  ///< In a new child, its parent's.
  std::uint64_t executable_bias;
  bool delays;                 ///< The module that is to be delayed is in this process.
  std::int64_t clock_lead_ns;  ///< Of this process's time namespace over the launcher's.
  int (*clock)(clockid_t, timespec*);
};

extern constinit Runtime runtime;

/// ThreadSanitizer and MemorySanitizer intercept our own calls, and crash on one from a thread that they have not yet
/// set up.
bool must_stand_down();

/// Idempotent. Wrappers pass calls through until it has run.
void set_up();

/// Whether the caller is the process that the state describes, and not a vfork child that borrows its memory.
bool in_own_process();

/// Records that the calling process is about to end.
void end_process();

inline wire::Phase phase() { return runtime.arena->phase.load(std::memory_order_relaxed); }
inline unsigned thrift() { return runtime.arena->pace.thrift.load(std::memory_order_relaxed); }
inline bool following() { return runtime.arena != nullptr && phase() != wire::Phase::stopped; }

inline std::int64_t read_clock(clockid_t clock) {
  timespec time{};
  runtime.clock(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

inline std::int64_t now() { return read_clock(CLOCK_MONOTONIC) - runtime.clock_lead_ns; }

/// The calling thread's state, or null if a call of this family must pass through unrecorded.
inline Thread* recorder_for(wire::Family family) {
  if ((runtime.families & family) == 0 || phase() == wire::Phase::stopped) return nullptr;
  Thread* thread = this_thread;
  if (thread == nullptr || thread->id == 0) [[unlikely]]
    return adopt_thread();
  if (thread->is_left_out && (family & wire::lifetimes) == 0) return nullptr;
  return thread->busy || (family & ~thread->muted) == 0 ? nullptr : thread;
}

}  // namespace culprit::runtime
