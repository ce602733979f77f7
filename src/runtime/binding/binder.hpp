#pragma once

// How the program's calls come to reach our wrappers.
//
// The runtime exports none of the names that it wraps, so the loader finds for each caller the very definition that it
// would have found without us, or none. What we change is the definition: its address in the defining library's symbol
// table, in this process's memory, becomes that of a wrapper which leads to that one function. Lazy binding, versions,
// RTLD_LOCAL, RTLD_DEEPBIND, weak references and dlsym then all work by the loader's own rules. References that the
// loader had filled in before we saw the library are corrected afterwards.
//
// glibc's functions have one wrapper each (wrapper.hpp). Libraries of which a process may have several copies, or none,
// get a stub for each function of each copy (libraries.hpp).

namespace culprit::runtime {

/// Binds the modules that the program started with. Idempotent, and safe before libc's own constructor.
void bind_first_modules();

/// False if glibc's functions are not wrapped: a sanitizer owns them, there is no glibc, or the system refused.
bool is_bound();

/// The function that an address of ours stands for. Any other address is returned as it is.
void* real_address(void* address);

/// glibc's own definition, whatever other libraries have that name, or null.
void* find_in_glibc(const char* name);

/// Where the runtime was loaded from.
const char* runtime_path();

}  // namespace culprit::runtime
