#pragma once

// Keeps the runtime in a program's children, even if it gives them an environment of its own.

#include <alloca.h>

#include <cstddef>

namespace culprit::runtime {

void remember_environment(const char* arena_path);

/// The bytes that `restore_environment` needs, or 0 if the environment can be passed on as it is.
std::size_t restoration_bytes(char* const* environment);

/// A copy of the environment, in `memory`, with the runtime's two variables.
char* const* restore_environment(char* const* environment, void* memory);

/// Calls `run` with the environment for a child. It uses only the stack, as a vfork child must.
template <class Run>
auto with_environment(char* const* environment, Run run) {
  const std::size_t bytes = restoration_bytes(environment);
  return run(bytes == 0 ? environment : restore_environment(environment, alloca(bytes)));
}

}  // namespace culprit::runtime
