#pragma once

#include <cstdint>
#include <string_view>

#include "trace/calls.hpp"

namespace culprit::formats::events {

/// What a region is. Time in those before `idle` is the program's work; each of the others makes a call.
enum class Role : std::uint8_t {
  user,
  loop,
  sections,
  single,
  library,  ///< Work that is never a site, such as an operator within another.
  loader,
  idle,
  fixed,    ///< The tracer's own time.
  span,     ///< A row that the tracer has drawn over the others.
  runtime,  ///< Of a threading library, and not blocking.
  blocking,
  io,
  sleep,
  openmp,
  openmp_blocking,
  openmp_barrier,
  openmp_task_wait,
  mpi_local,
  mpi_blocking,
  mpi_synchronous,
  mpi_wait,
  mpi_wait_all,
  mpi_probe,
  mpi_io,
  mpi_init,
  mpi_finalize,
};

inline bool is_work(Role role) { return role < Role::idle; }
inline bool is_mpi(Role role) { return role >= Role::mpi_local; }

/// By the names that MPI, OpenMP's tools and POSIX define. Some tracers give nothing else.
Role role_of(std::string_view name);

/// A call in such a region, before any record says more.
trace::Call call_for(Role role);

}  // namespace culprit::formats::events
