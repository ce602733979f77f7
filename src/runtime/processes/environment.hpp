#pragma once

// Keeps the runtime in a program's children, even if it gives them an environment of its own.

#include <alloca.h>

#include <cstddef>

#include "runtime/processes/brief.hpp"

namespace culprit::runtime {

void remember_environment(const char* arena_path);

/// The bytes that `restore_environment` needs, or 0 if the environment can be passed on as it is.
std::size_t restoration_bytes(char* const* environment);

/// A copy of the environment, in `memory`, with the runtime's two variables.
char* const* restore_environment(char* const* environment, void* memory);

/// The same two for a copy that does not preload the runtime. It takes 0 bytes if the user preloads something too.
std::size_t removal_bytes(char* const* environment);
char* const* remove_runtime(char* const* environment, void* memory);

/// Calls `run` with the environment for a child that runs `program`, which may be null. It uses only the stack, as a
/// vfork child must.
template <class Run>
auto with_environment(const char* program, char* const* environment, Run run) {
  note_company();
  if (const std::size_t bytes = is_spared(program) ? removal_bytes(environment) : 0; bytes > 0)
    return run(remove_runtime(environment, alloca(bytes)));
  const std::size_t bytes = restoration_bytes(environment);
  return run(bytes == 0 ? environment : restore_environment(environment, alloca(bytes)));
}

}  // namespace culprit::runtime
