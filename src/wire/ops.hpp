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
  read,  ///< For this and a write, `value` is the bytes that it moved, or 0 if unknown.
  write,
  other_io,
  accept,       ///< `object` is the listening socket. In version 2 it is the new one.
  poll,         ///< `object` is what ended it, if that is known. `value` is 1 if that only had room for writing.
  signal_wait,  ///< `object` stands for the process's signals.

  // OpenMP. Regions and tasks have numbers, which are unique among a host's threads.
  region_fork,    ///< On the master, until its own share begins. `object` is the region.
  region_wait,    ///< On a worker, until its share of the region `object` begins.
  team_barrier,   ///< `object` is the region, and `value` the barrier's number in it, times 256, plus its Construct.
  task_create,    ///< `value` is the task, and `object` its parent.
  task_reads,     ///< `value` is the task, and `object` an address in its depend clauses.
  task_writes,    ///< Likewise.
  task_start,     ///< In the OpenMP library, until the task `value` begins.
  task_end,       ///< `value` is the task.
  task_wait,      ///< `object` is the task that waits for its children.
  section_enter,  ///< `object` is the lock, and `value` its Guard.
  section_leave,

  // Transactions. The flags say in which System.
  lost_attempts,  ///< Aborts, with the pauses between them, and waits. `value` is Retries, and `held_ns` the work
                  ///< undone.
  hold,           ///< From the start of an attempt that succeeded to its commit.

  connect,      ///< `value` is the channel of the socket that listens at that address.
  signal_send,  ///< `object` stands for the signals of the process that it goes to.
};

inline constexpr Op last_op = Op::signal_send;

enum class System : std::uint8_t { marks, sqlite, memory, file_lock, try_lock };

struct Retries {
  std::uint32_t aborts = 0;
  std::uint32_t handler_calls = 0;  ///< Of a database's busy handler.
};

/// How the work before an OpenMP barrier was shared out.
enum class Construct : std::uint8_t { fixed, dynamic, guided, runtime, sections, single, tasks, teams };
enum class Guard : std::uint8_t { critical, lock, ordered, atomic };

constexpr bool is_openmp(Op op) { return op >= Op::region_fork && op <= Op::section_leave; }
/// Whether `object` is a number of the runtime's own, and no address or file.
constexpr bool counts_objects(Op op) { return op >= Op::region_fork && op <= Op::task_wait; }

enum CallFlag : std::uint16_t {
  contended = 1,
  failed = 2,  ///< Timed out or refused: it got nothing.
  unfinished = 4,
  folded = 8,
  tentative = 16,   ///< If it is unfinished, it may only have been a test.
  only_reads = 32,  ///< Of a hold.
  has_deadline = 64,
  hung_up = 128,  ///< A read or a poll found that the other end was closed.
};

constexpr std::uint16_t flags_for(System system) { return static_cast<unsigned>(system) << 8U; }
constexpr System system_of(std::uint16_t flags) { return static_cast<System>(flags >> 8U); }
constexpr bool is_transactional(Op op) { return op == Op::lost_attempts || op == Op::hold; }

/// The numbers are part of the recording format.
enum class ObjectKind : std::uint8_t {
  memory,
  file,
  pipe,
  socket,  ///< One of a pair, or one of which no more is known.
  terminal,
  event,
  signals,  ///< Those that are sent to one process.
  // Sockets with an address. Their `other_end` is the channel through which data, or a connection, comes in. Data
  // goes out through the one whose number differs in the lowest bit.
  listener,
  connection,  ///< It is not known which side made it.
  accepted,
  connected,
};

constexpr bool is_connection(ObjectKind kind) { return kind >= ObjectKind::connection; }
constexpr bool has_address(ObjectKind kind) { return kind >= ObjectKind::listener; }

constexpr bool takes_lock(Op op) {
  return op == Op::lock || op == Op::read_lock || op == Op::spin_lock || op == Op::section_enter;
}
constexpr bool gives_lock(Op op) { return op == Op::unlock || op == Op::section_leave; }

constexpr bool wakes_others(Op op) {
  return gives_lock(op) || op == Op::signal || op == Op::broadcast || op == Op::semaphore_post || op == Op::futex_wake;
}

constexpr bool waits_for_others(Op op) {
  return takes_lock(op) || op == Op::condition_wait || op == Op::barrier || op == Op::semaphore_wait ||
         op == Op::futex_wait;
}

constexpr bool uses_descriptor(Op op) {
  return (op >= Op::read && op <= Op::signal_wait) || op == Op::connect || op == Op::signal_send;
}

}  // namespace culprit::wire
