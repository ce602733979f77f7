#pragma once

// Finding the MPI or OpenMP library that a call was meant for. A plug-in may have brought it in with RTLD_LOCAL, where
// RTLD_NEXT does not look, and one process may hold several.

#include <cstdint>

namespace culprit::runtime {

/// A handle for dlsym, in which `symbol` is what the code at `caller` would have been bound to without us, or null.
/// It is RTLD_NEXT, or a library that stays loaded from now on.
void* scope_defining(const char* symbol, std::uint64_t caller);

/// dlsym, but it leaves no error behind for the program to find.
void* find_in(void* scope, const char* symbol);

/// Ends the process as the loader would have.
[[noreturn]] void fail_for_lack_of(const char* symbol);

}  // namespace culprit::runtime
