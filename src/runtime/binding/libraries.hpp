#pragma once

// Libraries of which a process may have any number of copies: MPI, OpenMP, SQLite and libitm. Each wrapped function of
// each copy gets a stub, which tells the one wrapper for that name which copy was called.

#include <array>
#include <cstdint>
#include <span>

#include "runtime/binding/module.hpp"
#include "runtime/binding/wrapper.hpp"

namespace culprit::runtime {

struct Library {
  Module module;
  const Symbol* witness;         ///< One that we redefined, which it no longer is once the file is loaded afresh.
  std::array<void*, 8> helpers;  ///< Functions that the wrappers call themselves.
};

/// stubs_x86_64.cpp knows this layout.
struct Redirection : Binding {
  void* target;  ///< Where the stub jumps.
  Library* library;
  std::uint32_t number;  ///< For the wrappers.
};

#define CULPRIT_MOST_REDIRECTIONS 6144

/// That of the stub which the thread passed last. A wrapper reads it before it calls anything.
extern constinit thread_local Redirection* entered asm("culprit_entered");

/// A wrapper that stubs lead to, declared by CULPRIT_WRAP_LIBRARY.
struct alignas(16) LibraryWrapper {
  const char* name;
  void* function;
};

/// Wraps functions of one newly loaded copy.
class Redirector {
 public:
  explicit Redirector(const Module& module);

  /// Null if there are too many copies. This one then runs unwrapped.
  [[nodiscard]] Library* library() const { return library_; }

  /// Does nothing if the copy has no such function.
  void redirect(const char* name, void* target, std::uint32_t number = 0);
  void redirect(std::span<const LibraryWrapper> wrappers);

 private:
  const Module& module_;
  Editor editor_;
  Library* library_;
  std::size_t next_ = 0;  ///< No earlier redirection is free.
};

/// Makes every version of the name that stands for the real function lead to our entry. False if the system refuses.
bool redefine(const Module& module, Editor& editor, const Binding& binding);

/// The module's own function or variable, wrapped or not, or null.
void* real_definition(const Module& module, const char* name);

// These are for the binder, which holds the loader's lock.
void wrap_libraries_in(const Module& module);
void forget_unloaded_libraries();

/// Those that are free have no real function.
std::span<Redirection> redirections();

// Each kind of library recognises its copies, and ignores any other module.
namespace mpi {
void wrap_library(const Module& module);
}
namespace openmp {
void wrap_library(const Module& module);
}
namespace transactions {
void wrap_sqlite(const Module& module);
void wrap_libitm(const Module& module);
}  // namespace transactions

}  // namespace culprit::runtime

/// Starts the definition of the wrapper for `name`, and lists it for CULPRIT_WRAPPERS_OF(kind).
#define CULPRIT_WRAP_LIBRARY(kind, result, name, parameters)                                                    \
  extern "C" result wrap_##name parameters asm(#name);                                                          \
  [[gnu::section("culprit_" #kind), gnu::used]] static const ::culprit::runtime::LibraryWrapper wrapper_##name{ \
      #name, reinterpret_cast<void*>(&wrap_##name)};                                                            \
  extern "C" result wrap_##name parameters

/// Defines `wrappers()`, the list that the linker has gathered for that kind.
#define CULPRIT_WRAPPERS_OF(kind)                                                                         \
  [[gnu::visibility("hidden")]] extern const LibraryWrapper first_##kind[] asm("__start_culprit_" #kind); \
  [[gnu::visibility("hidden")]] extern const LibraryWrapper last_##kind[] asm("__stop_culprit_" #kind);   \
  static std::span<const LibraryWrapper> wrappers() { return {first_##kind, last_##kind}; }
