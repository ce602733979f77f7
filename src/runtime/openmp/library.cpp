#include "runtime/openmp/library.hpp"

#include <dlfcn.h>

#include <cerrno>

#include "runtime/libraries.hpp"
#include "runtime/process.hpp"

namespace culprit::runtime::openmp {

constinit std::atomic<Library*> global_library{nullptr};
constinit thread_local Library* current_library = nullptr;
constinit std::atomic<bool> ompt_is_active{false};

namespace {

constexpr unsigned index_bits = 8;

constinit std::array<Library, 1U << index_bits> libraries{};
constinit std::array<std::atomic<void*>, libraries.size()> scopes{};  ///< Set once a library's table is complete.
constinit std::atomic<unsigned> library_count{0};

/// A caller's page and its library's index.
constinit std::array<std::atomic<std::uint64_t>, 512> callers{};

/// No lock, since a constructor may call with the loader's held. Threads that race fill a table each.
unsigned index_of(void* scope) {
  for (unsigned index = 0; index < scopes.size(); ++index) {
    if (scopes[index].load(std::memory_order_acquire) == scope) return index;
  }
  const unsigned index = library_count++ % libraries.size();
  Library& library = libraries[index];
  for (const Symbol* symbol = first_symbol; symbol != last_symbol; ++symbol)
    library.functions[symbol - first_symbol] = find_in(scope, symbol->name);
  library.is_llvm = are_in_one_module(find_in(scope, "omp_get_num_threads"), find_in(scope, "__kmpc_fork_call"));
  scopes[index].store(scope, std::memory_order_release);
  return index;
}

bool is_own_code(std::uint64_t address) { return are_in_one_module(&libraries, reinterpret_cast<void*>(address)); }

}  // namespace

Library& find_library(const char* symbol, std::uint64_t caller) {
  constexpr std::uint64_t by_thread = (1U << index_bits) - 1;
  const std::uint64_t page = caller >> 12U;
  std::atomic<std::uint64_t>& entry = callers[page * 0x9E3779B97F4A7C15 >> 55U];
  if (const std::uint64_t known = entry.load(std::memory_order_acquire); known >> index_bits == page) {
    if ((known & by_thread) != by_thread) return libraries[known & by_thread];
    if (current_library != nullptr) return *current_library;
  }
  const int saved = errno;
  set_up();
  std::uint64_t index = by_thread;
  if (current_library == nullptr || !is_own_code(caller)) {
    void* scope = scope_defining(symbol, caller);
    if (scope == nullptr) fail_for_lack_of(symbol);
    index = index_of(scope);
    // Modules that were bound before the library joined the global scope may use another.
    if (scope == RTLD_NEXT && library_count == 1) global_library.store(&libraries[index], std::memory_order_release);
  }
  entry.store(page << index_bits | index, std::memory_order_release);
  errno = saved;
  return index == by_thread ? *current_library : libraries[index];
}

void* missing_function(Library& library, const Symbol& symbol) {
  void* scope = scope_defining(symbol.name, 0);
  if (scope == nullptr) fail_for_lack_of(symbol.name);
  return library.functions[&symbol - first_symbol] = find_in(scope, symbol.name);
}

void forget_callers() {
  if (library_count == 0) return;
  for (auto& entry : callers) entry.store(0, std::memory_order_relaxed);
}

}  // namespace culprit::runtime::openmp
