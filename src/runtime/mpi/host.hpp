#pragma once

// Recording MPI. The runtime knows no MPI, so binding.cpp loads a shim (shim/) that is built against the program's, and
// recording.hpp records what the shim reports. This file is the contract between the runtime and a shim.

#include <cstdint>

#include "runtime/x86_64.hpp"
#include "wire/records.hpp"

namespace culprit::runtime {
struct Thread;
}

namespace culprit::runtime::mpi {

inline constexpr const char* shim_entry = "culprit_mpi_shim_v1";

/// A function is exported four times: as MPI_ or PMPI_, each plain or for large counts.
inline constexpr unsigned forms = 4;
constexpr unsigned slot_of(unsigned function, bool profiled, bool large) {
  return function * forms + (large ? 2 : 0) + (profiled ? 1 : 0);
}

struct Host {
  /// What each slot would have been without us, or null.
  void* const* real;
  void* (*find)(const char* symbol);

  /// These begin a call, or return null if it must pass through. `enter_poll` may leave it untimed.
  Thread* (*enter)(const Origin& origin, wire::MessageRecord& record);
  Thread* (*enter_poll)(wire::MessageRecord& record);
  /// One of these ends it. `fail_poll` adds it to the thread's run of failed polls.
  void (*leave)(Thread& thread, const Origin& origin, wire::MessageRecord& record);
  void (*fail_poll)(Thread& thread, const Origin& origin, wire::MessageRecord& record);
  /// After `leave`, for a call that did several things.
  void (*add)(Thread& thread, const wire::MessageRecord& record);
  void (*define)(Thread& thread, wire::DefinitionRecord record, const char* name);
};

/// Puts its wrappers into the slots, or returns false. It must have been built for the process's MPI.
using Shim = bool(const Host& host, void** slots);

}  // namespace culprit::runtime::mpi
