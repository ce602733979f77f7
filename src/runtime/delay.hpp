#pragma once

// Carrying out the plan's delay, by which a cause is verified.

#include "runtime/process.hpp"

namespace culprit::runtime {

/// Starts the delay if this is its module.
void note_module_for_delay(const char* path, std::uint64_t bias);

/// Returns whether the address is one to be delayed. Safe in a signal handler.
bool delay_at(std::uint64_t address, bool is_call);

inline void delay_call(std::uint64_t caller) {
  if (runtime.delays) [[unlikely]]
    delay_at(caller - 1, true);
}

}  // namespace culprit::runtime
