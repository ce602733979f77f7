#pragma once

#include "runtime/openmp/events.hpp"
#include "runtime/openmp/library.hpp"

namespace culprit::runtime::openmp {

/// Every argument of these entry points is an integer or a pointer, and is passed on as a word.
using Word = std::uint64_t;

/// One call into an OpenMP library.
struct Entry {
  const Origin origin;
  Library& library;
  void* function;

  /// Null if nothing is to be recorded here.
  [[nodiscard]] Thread* thread() const { return library.is_llvm && ompt_is_active ? nullptr : recorder(); }

  /// GCC gives these calls no line of their own, but the function that it outlined begins at the directive's.
  [[nodiscard]] Origin at(void (*body)(void*)) const {
    return {address_of(body), origin.caller, origin.stack, origin.frame};
  }

  template <class... Arguments>
  Word operator()(Arguments... arguments) const {
    return reinterpret_cast<Word (*)(Arguments...)>(function)(arguments...);
  }
};

[[gnu::always_inline]] inline Entry entry_for(const Symbol& symbol, const Origin& origin) {
  Library& library = library_for(symbol, origin.caller);
  return {origin, library, function_in(library, symbol)};
}

}  // namespace culprit::runtime::openmp

/// Defines `name`, which returns `action`. That can use the parameters, and `entry`.
#define CULPRIT_WRAP_OPENMP(name, parameters, ...)                                            \
  [[gnu::section("culprit_openmp"), gnu::used]] constinit static Symbol symbol_##name{#name}; \
  CULPRIT_EXPORT Word wrap_##name parameters asm(#name);                                      \
  extern "C" Word wrap_##name parameters {                                                    \
    const Entry entry = entry_for(symbol_##name, CULPRIT_HERE);                               \
    return __VA_ARGS__;                                                                       \
  }
