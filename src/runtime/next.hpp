#pragma once

// How a wrapper is declared, and how it finds the function that it stands in front of.

#include <atomic>

namespace culprit::runtime {

/// The next definition of a symbol after this library's.
struct alignas(32) Next {
  const char* name;
  const char* version;
  std::atomic<void*> address;

  void* resolve();
  void* get() {
    void* known = address.load(std::memory_order_relaxed);
    return known != nullptr ? known : resolve();
  }
};

/// Resolves every Next at once. Doing so on first use would take the loader's lock at a moment that the program does
/// not expect, and would clear the program's dlerror().
void resolve_all();

}  // namespace culprit::runtime

#define CULPRIT_EXPORT extern "C" [[gnu::visibility("default")]]

#define CULPRIT_NEXT(id, name, version)                                                             \
  [[gnu::section("culprit_next"), gnu::used]] constinit static ::culprit::runtime::Next next_##id { \
    name, version, nullptr                                                                          \
  }

/// Starts the definition of the wrapper for `name`. The assembler name keeps it clear of the system headers'
/// macros, inline forms and exception specifications.
#define CULPRIT_WRAP(result, name, ...)                      \
  CULPRIT_NEXT(name, #name, nullptr);                        \
  CULPRIT_EXPORT result wrap_##name(__VA_ARGS__) asm(#name); \
  extern "C" result wrap_##name(__VA_ARGS__)

/// The same for one version of a symbol. `at` is "@@" for the default version and "@" for another.
#define CULPRIT_WRAP_VERSION(result, id, name, at, version, ...)              \
  CULPRIT_NEXT(id, #name, version);                                           \
  CULPRIT_EXPORT result wrap_##id(__VA_ARGS__) asm("culprit_versioned_" #id); \
  asm(".symver culprit_versioned_" #id ", " #name at version);                \
  extern "C" result wrap_##id(__VA_ARGS__)

#define CULPRIT_REAL(name) (reinterpret_cast<decltype(&wrap_##name)>(next_##name.get()))
