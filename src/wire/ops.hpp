#pragma once

#include <cstdint>

namespace culprit::wire {

/// What a wrapped call does. The numbers are part of the recording format: add at the end only.
enum class Op : std::uint8_t {
  none,
  lock,
  read_lock,
  spin_lock,
  unlock,
  condition_wait,  ///< `value` is the mutex.
  signal,
  broadcast,
  barrier,  ///< `value` is the generation.
  semaphore_wait,
  semaphore_post,
  futex_wait,     ///< `value` is the word that it expects.
  futex_wake,     ///< `value` is the most threads to wake.
  thread_create,  ///< `value` is the new thread's ticket.
  thread_join,    ///< `value` is the thread's handle.
  process_create,
  process_wait,  ///< For both, `value` is the child's id, or 0 if unknown.
  sleep,
  yield,
  read,
  write,
  other_io,
  accept,
  poll,
  signal_wait,
};

inline constexpr Op last_op = Op::signal_wait;

enum CallFlag : std::uint16_t {
  contended = 1,
  failed = 2,  ///< Timed out or refused: it got nothing.
  unfinished = 4,
  folded = 8,
};

enum class ObjectKind : std::uint8_t { memory, file, pipe, socket, terminal, event };

constexpr bool takes_lock(Op op) { return op == Op::lock || op == Op::read_lock || op == Op::spin_lock; }

constexpr bool wakes_others(Op op) {
  return op == Op::unlock || op == Op::signal || op == Op::broadcast || op == Op::semaphore_post ||
         op == Op::futex_wake;
}

constexpr bool waits_for_others(Op op) {
  return takes_lock(op) || op == Op::condition_wait || op == Op::barrier || op == Op::semaphore_wait ||
         op == Op::futex_wait;
}

constexpr bool uses_descriptor(Op op) {
  return op == Op::read || op == Op::write || op == Op::other_io || op == Op::accept;
}

}  // namespace culprit::wire
