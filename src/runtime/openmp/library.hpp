#pragma once

// Each call goes on to the OpenMP library that its caller is linked with, since a process may hold several.

#include <array>
#include <atomic>
#include <cstdint>

namespace culprit::runtime::openmp {

struct Symbol {
  const char* name;
};

inline constexpr unsigned most_symbols = 160;

struct Library {
  std::array<void*, most_symbols> functions;
  bool is_llvm;  ///< It also has GCC's entry points, but reports through OMPT.
};

/// The first library to be used, if it is in the global scope. Every caller is then bound to it.
extern constinit std::atomic<Library*> global_library;
/// That of the region or task that the thread is running, for a caller that has made a tail call.
extern constinit thread_local Library* current_library;
extern constinit std::atomic<bool> ompt_is_active;

Library& find_library(const char* symbol, std::uint64_t caller);

/// Call before a module is unloaded.
void forget_callers();

[[gnu::visibility("hidden")]] extern const Symbol first_symbol[] asm("__start_culprit_openmp");
[[gnu::visibility("hidden")]] extern const Symbol last_symbol[] asm("__stop_culprit_openmp");

[[gnu::always_inline]] inline Library& library_for(const Symbol& symbol, std::uint64_t caller) {
  Library* global = global_library.load(std::memory_order_acquire);
  const bool is_global = global != nullptr && global->functions[&symbol - first_symbol] != nullptr;
  return is_global ? *global : find_library(symbol.name, caller);
}

void* missing_function(Library& library, const Symbol& symbol);

[[gnu::always_inline]] inline void* function_in(Library& library, const Symbol& symbol) {
  void* function = library.functions[&symbol - first_symbol];
  return function != nullptr ? function : missing_function(library, symbol);
}

}  // namespace culprit::runtime::openmp
