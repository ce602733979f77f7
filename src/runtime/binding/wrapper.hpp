#pragma once

// How a wrapper for one of glibc's functions is declared. binding/binder.hpp says how calls come to reach it.

#include <cstdint>

namespace culprit::runtime {

/// A function of another library, and the address of ours that callers get in its place.
struct Binding {
  const char* name;
  void* real;  ///< Null if the process has no such function.
  void* entry;
};

/// Which definition of a name gets the wrapper.
enum class Definer : std::uint8_t {
  glibc,          ///< A library that merely uses the same name is left alone.
  glibc_old,      ///< The version that glibc keeps for programs built long ago.
  glibc_by_call,  ///< dlsym must still find glibc's code, which MPI libraries rewrite to watch the address space.
  allocator,      ///< The first library that has it, such as jemalloc.
  executable,
};

struct alignas(32) SystemWrapper : Binding {
  Definer definer;
};

}  // namespace culprit::runtime

#define CULPRIT_EXPORT extern "C" [[gnu::visibility("default")]]

/// Starts the definition of `wrap_<id>`, a wrapper for `name`. It is hidden from the loader. `symbol` is what a stack
/// shows for it, and as an assembler name stays clear of the system headers' macros, inline forms and exception
/// specifications.
#define CULPRIT_WRAP_FROM(definer, result, id, name, symbol, ...)                                        \
  extern "C" result wrap_##id(__VA_ARGS__) asm(symbol);                                                  \
  [[gnu::section("culprit_wrappers"), gnu::used]] static ::culprit::runtime::SystemWrapper binding_##id{ \
      {name, nullptr, reinterpret_cast<void*>(&wrap_##id)}, ::culprit::runtime::Definer::definer};       \
  extern "C" result wrap_##id(__VA_ARGS__)

#define CULPRIT_WRAP(result, name, ...) CULPRIT_WRAP_FROM(glibc, result, name, #name, #name, __VA_ARGS__)
#define CULPRIT_WRAP_IN(definer, result, name, ...) CULPRIT_WRAP_FROM(definer, result, name, #name, #name, __VA_ARGS__)

/// The function that the wrapper stands in front of.
#define CULPRIT_REAL(id) (reinterpret_cast<decltype(&wrap_##id)>(binding_##id.real))
