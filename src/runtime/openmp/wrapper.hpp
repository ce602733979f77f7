#pragma once

#include "runtime/binding/libraries.hpp"
#include "runtime/openmp/events.hpp"

namespace culprit::runtime::openmp {

/// Every argument of these entry points is an integer or a pointer, and is passed on as a word.
using Word = std::uint64_t;

/// The number in the redirections of LLVM's library, whose OMPT callbacks report what our wrappers would.
inline constexpr std::uint32_t reports_by_ompt = 1;

/// One call into an OpenMP library.
struct Entry {
  const Origin origin;
  const Redirection& function;

  /// Null if nothing is to be recorded here.
  [[nodiscard]] Thread* thread() const {
    return function.number == reports_by_ompt && ompt_is_active ? nullptr : recorder();
  }

  /// GCC gives these calls no line of their own, but the function that it outlined begins at the directive's.
  [[nodiscard]] Origin at(void (*body)(void*)) const {
    return {address_of(body), origin.caller, origin.stack, origin.frame};
  }

  template <class... Arguments>
  Word operator()(Arguments... arguments) const {
    return reinterpret_cast<Word (*)(Arguments...)>(function.real)(arguments...);
  }
};

}  // namespace culprit::runtime::openmp

/// Defines `name`, which returns `action`. That can use the parameters, and `entry`.
#define CULPRIT_WRAP_OPENMP(name, parameters, ...)       \
  CULPRIT_WRAP_LIBRARY(openmp, Word, name, parameters) { \
    const Entry entry{CULPRIT_HERE, *entered};           \
    return __VA_ARGS__;                                  \
  }
