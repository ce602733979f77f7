#pragma once

// The things through which locations depend on one another, and the kinds of wait for them.

#include <array>
#include <cstdint>
#include <string>

#include "trace/calls.hpp"

namespace culprit::trace {

/// The kind decides which earlier call a call on the object depends on.
enum class ObjectKind : std::uint8_t {
  lock,       ///< The releases by its holders.
  barrier,    ///< Every arrival of the same generation.
  condition,  ///< The notify that woke it, if it had to wait.
  semaphore,  ///< The notify whose token it took, whether or not it waited.
  start,      ///< The one notify, which created the location.
  end,        ///< The one notify, which is the location's last act.
  file,       ///< Nothing in the trace.
  handoff,    ///< Every notify and meet of the same generation, unless that is 0: a message, a collective or a task.
  memory,     ///< No call is on it. It is a variable, or the blocks from one allocation site.
};

enum class WaitKind : std::uint8_t {
  barrier,
  lock,
  condition,
  join,
  idle,
  start_stop,
  task_wait,
  late_sender,
  late_receiver,
  all_to_all,
  late_broadcast,
  early_reduce,
  early_scan,
  one_sided,
  launch,  ///< A stream waits for the host.
  device,  ///< A thread, or another stream, waits for a stream.
};

inline constexpr std::array wait_names{"barrier",       "lock",       "condition",      "join",
                                       "idle",          "start_stop", "task_wait",      "late_sender",
                                       "late_receiver", "all_to_all", "late_broadcast", "early_reduce",
                                       "early_scan",    "one_sided",  "launch",         "device"};

inline const char* name_of(WaitKind kind) { return wait_names[static_cast<std::size_t>(kind)]; }

/// What users call an object.
enum class ObjectType : std::uint8_t {
  mutex,
  spin_lock,
  read_write_lock,
  lock,  ///< One that is made of a futex.
  interpreter_lock,
  critical_section,
  openmp_lock,
  ordered_section,
  atomic_update,
  window_lock,
  transaction,
  database,
  transactional_memory,
  file_lock,
  condition,
  semaphore,
  futex,
  barrier,
  parallel_region,
  task,
  thread,
  process,
  communicator,
  window,
  file,
  pipe,
  socket,
  terminal,
  flow,        ///< An arrow that another tool has drawn between two calls.
  dependency,  ///< A wait that an export states.
  variable,
  local,
  block,
  shared_mapping,
  unnamed_memory,
  library_lock,  ///< Its name says what it guards.
  spin_flag,
  event,
  signal,
  polled,  ///< Whatever a loop of sleeps looks at.
  stream,  ///< Launches, events and a full queue: what no change to the host's code does away with.
  device_sync,
  pageable_copy,
  pinned_copy,
};

inline constexpr std::array object_type_names{"mutex",
                                              "spin lock",
                                              "read-write lock",
                                              "lock",
                                              "interpreter lock",
                                              "critical section",
                                              "OpenMP lock",
                                              "ordered section",
                                              "atomic update",
                                              "window lock",
                                              "transaction",
                                              "database",
                                              "transactional memory",
                                              "file lock",
                                              "condition",
                                              "semaphore",
                                              "futex",
                                              "barrier",
                                              "parallel region",
                                              "task",
                                              "thread",
                                              "process",
                                              "communicator",
                                              "window",
                                              "file",
                                              "pipe",
                                              "socket",
                                              "terminal",
                                              "flow",
                                              "dependency",
                                              "variable",
                                              "local variable",
                                              "block",
                                              "shared mapping",
                                              "unnamed memory",
                                              "library lock",
                                              "flag",
                                              "eventfd",
                                              "signal",
                                              "polled condition",
                                              "stream",
                                              "synchronisation",
                                              "pageable copy",
                                              "pinned copy"};
static_assert(object_type_names.size() == static_cast<std::size_t>(ObjectType::pinned_copy) + 1);

inline const char* name_of(ObjectType type) { return object_type_names[static_cast<std::size_t>(type)]; }

/// How it is known who ends the waits on an object.
enum class Evidence : std::uint8_t {
  observed,  ///< The calls themselves say so.
  inferred,  ///< From how the calls behave, or when they end.
};

struct Object {
  ObjectKind kind = ObjectKind::file;
  std::string name;  ///< A variable or a path, if `is_named`; otherwise a description.
  bool is_named = false;
  ObjectType type = ObjectType::file;
  LocationId location;  ///< For `start` and `end`.
  bool guards_queue = false;
  WaitKind wait = WaitKind::lock;  ///< For a lock or a hand-off.
  StackId allocated_at;
  Evidence evidence = Evidence::observed;
  /// For a hand-off that only waits for a rank to enter MPI again: the non-blocking call whose transfer stands still.
  StackId stalled_call;
};

}  // namespace culprit::trace
