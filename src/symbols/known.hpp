#pragma once

// What the functions of language runtimes, threading libraries, OpenMP and MPI are for, by their names. Every part of
// Culprit that has to know asks here, so a new runtime is a few rows in known.cpp.

#include <cstdint>
#include <string_view>
#include <vector>

namespace culprit::symbols {

/// A function can have several.
enum class Role : std::uint8_t {
  // Whose it is.
  language,       ///< A language's, a sanitizer's or Culprit's own, even if it was compiled into the program.
  culprits,       ///< In the runtime, and not named after a function that it wraps.
  allocates,      ///< One of those that only passes on a call of malloc or its like.
  rust_library,   ///< The same, but only in a module that is written in Rust.
  shows_rust,     ///< Only such a module has it.
  threading,      ///< Of POSIX or C11 threads.
  openmp_entry,   ///< Of libgomp's interface.
  mpi_interface,  ///< Named as the standard's are.
  mpi_profiling,  ///< The standard's second name for one of those.
  mpi_internal,
  mpi_local,  ///< It waits for no other rank.

  // What a thread is doing while this is on its stack.
  synchronises,  ///< In a primitive that spins or yields only briefly before it blocks.
  mutex,
  contended_lock,     ///< The slow path of a lock that a runtime has made of a futex.
  contended_in_libc,  ///< Waits for one of libc's own locks, or wakes a thread that does.
  spin_lock,
  spins_for_lock,
  read_write_lock,
  condition,
  semaphore_wait,
  barrier_wait,
  futex_barrier,  ///< Its futex word can be 2, as a lock's is.
  spinning_barrier,
  sleeps,
  polls,
  accepts,
  has_deadline,  ///< Of the threading functions.
  passes_messages,
  meets_all_ranks,
  tries,
  awaits_future,
  maps_memory,
  takes_reference,  ///< It adds one to a count of references.
  drops_reference,
  takes_read_lock,
  moves_bytes,  ///< Each call is a system call that reads or writes.
  writes,
  flushes_file,      ///< It waits until what was written is on the device.
  costly_to_repeat,  ///< Its result can be kept, or its effect be had once for many items.
  starts_program,    ///< It loads libraries or modules, before a program's own work.

  // What the lock inside one of libc's functions guards.
  locks_stream,
  locks_random_state,
  locks_arena,
  locks_time_zone,
  locks_loader,

  // Of the OpenMP library's entry points.
  openmp_takes_lock,
  openmp_is_timed,   ///< The runtime records the time in it as a call.
  openmp_schedules,  ///< It hands out a loop's iterations.
  openmp_ordered,
  makes_task,
  forks_region,
  runs_region,  ///< It calls a region's outlined function.

  // Whole names, of the functions that are probed in a running program.
  probed_barrier,
  probed_openmp,
  probed_mpi,
  probed_wait,
  probed_wake,
  probed_broadcast,
  probed_system_call,

  // Of the regions in other tools' traces. MPI's are in lower case, with no prefix.
  traced_mpi_may_wait,
  traced_blocking,  ///< Of the threading functions.
  traced_sleep,
  traced_openmp_lock,
};

bool has_role(std::string_view function, Role role);

/// For a role whose rows are whole names.
std::vector<std::string_view> functions_with(Role role);

}  // namespace culprit::symbols
