#pragma once

// Wrappers for work that may fail and be tried again: SQLite (sqlite.cpp), file locks (file_locks.cpp) and GCC's
// transactional memory (memory_x86_64.cpp).
//
// What every kind of transaction records: the time lost to attempts that failed, and the holds that may have made them
// fail. Counts of aborts are exact. None of this touches errno.

#include "runtime/calls.hpp"
#include "runtime/clock.hpp"

namespace culprit::runtime::transactions {

using wire::System;

/// Time that was lost on one object.
struct Loss {
  System system;
  std::uint64_t object;
  std::int64_t from_ns;
  std::int64_t to_ns;
  wire::Retries retries;
  std::int64_t undone_ns = 0;
  std::uint32_t holder = 0;  ///< If 0, whoever announced a hold last.
};

/// Joins the run of those just before it, or starts one.
void lose(Thread& thread, const Origin& origin, const Loss& loss);
/// Whether the thread is between two attempts, so that a pause now is part of the loss.
bool is_backing_off(Thread& thread);
/// Records the run, if there is one.
void end_run(Thread& thread);

/// The same, for an attempt that has succeeded just now.
void succeed(Thread& thread);

/// Whether this transaction is worth reading the clock for. Without conflicts, only a sample of them are.
inline bool is_timed(Thread& thread) {
  constexpr std::uint32_t watched = 1024;
  const std::uint32_t quiet = thread.transactions.quiet++;
  return quiet < watched || quiet % sampling_stride == 0;
}

/// Null if the thread has none with that handle.
Open* find_open(Thread& thread, std::uint64_t handle);
Open& add_open(Thread& thread, const Open& open);
/// Tells those who fail that it is this thread's doing.
void announce(const Thread& thread, std::uint64_t object);
/// Records the hold, and forgets it.
void commit(Thread& thread, const Origin& origin, System system, Open& open, std::int64_t end_ns);

/// An object that is the same in all processes, and whose name is recorded.
std::uint64_t object_named(Thread& thread, const char* name);

/// At the thread's end.
void flush(Thread& thread);

/// Whether a sleep from there is SQLite waiting for its lock. If so it is noted, once it is over, by `note_busy`.
bool is_busy_sleep(const Thread& thread, std::uint64_t caller);
void note_busy(Thread& thread, std::int64_t from_ns);

/// A sleep or a yield. Between attempts, or as a database's way to wait, it is lost time.
template <class Real>
[[gnu::always_inline]] inline auto pause(const Origin& origin, Op op, Real real) {
  Thread* thread = recorder_for(wire::transactions);
  const bool is_busy = thread != nullptr && is_busy_sleep(*thread, origin.caller);
  if (!is_busy && (thread == nullptr || (!thread->transactions.is_in_handler && !is_backing_off(*thread))))
    return observe(wire::sleeps, origin, {op}, [&](Call& /*call*/) { return real(); });
  const std::int64_t from_ns = quick_now(*thread);
  const auto result = real();
  if (is_busy) note_busy(*thread, from_ns);
  if (!thread->transactions.is_in_handler) thread->transactions.run.end_ns = quick_now(*thread);
  return result;
}

/// If the thread has locked the file. Closing the descriptor does so too.
void release_file_lock(const Origin& origin, int descriptor);

}  // namespace culprit::runtime::transactions
