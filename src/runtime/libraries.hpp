#pragma once

// Finding the library, such as MPI or SQLite, that a call was meant for. A plug-in may have brought it in with
// RTLD_LOCAL, where RTLD_NEXT does not look, and one process may hold several.

#include <atomic>
#include <cstdint>

namespace culprit::runtime {

/// Changes whenever a library may have been unloaded.
extern constinit std::atomic<std::uint32_t> unloadings;

/// A handle for dlsym, in which `symbol` is what the code at `caller` would have been bound to without us, or null.
/// It is RTLD_NEXT, or a library that stays loaded from now on.
void* scope_defining(const char* symbol, std::uint64_t caller);

/// dlsym, but it leaves no error behind for the program to find.
void* find_in(void* scope, const char* symbol);

/// False if either is in none.
bool are_in_one_module(const void* one, const void* other);

/// Ends the process as the loader would have.
[[noreturn]] void fail_for_lack_of(const char* symbol);

}  // namespace culprit::runtime
