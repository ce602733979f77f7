#include "runtime/binding/libraries.hpp"

#include <algorithm>

#include "runtime/binding/binder.hpp"
#include "runtime/languages/managed.hpp"

[[gnu::visibility("hidden")]] extern char stubs[][32] asm("culprit_stubs");

namespace culprit::runtime {

constinit thread_local Redirection* entered = nullptr;
[[gnu::used]] constinit std::array<Redirection, CULPRIT_MOST_REDIRECTIONS> all_redirections asm(
    "culprit_redirections"){};

namespace {

constexpr std::array kinds{mpi::wrap_library, openmp::wrap_library, transactions::wrap_sqlite,
                           transactions::wrap_libitm};

/// Those that are free have no witness.
constinit std::array<Library, 64> libraries{};
constinit std::size_t library_count = 0;
constinit std::size_t redirection_count = 0;

std::span<Library> known_libraries() { return {libraries.data(), library_count}; }

bool is_in(const Library& library, const Module& module) {
  return library.witness != nullptr && module.is_placed_like(library.module) && module.holds(library.witness) &&
         is_runtimes(module.address_of(*library.witness));
}

Library* add_library(const Module& module) {
  Library* library = std::ranges::find(libraries, nullptr, &Library::witness);
  if (library == libraries.end()) return nullptr;
  library_count = std::max<std::size_t>(library_count, library - libraries.begin() + 1);
  *library = {.module = module};
  return library;
}

}  // namespace

Redirector::Redirector(const Module& module) : module_(module), editor_(module), library_(add_library(module)) {}

void Redirector::redirect(const char* name, void* target, std::uint32_t number) {
  const Symbol* symbol = library_ != nullptr ? module_.find(name) : nullptr;
  if (symbol == nullptr || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) return;
  while (next_ < all_redirections.size() && all_redirections[next_].real != nullptr) ++next_;
  if (next_ == all_redirections.size()) return;
  Redirection& redirection = all_redirections[next_];
  redirection = {{module_.name_of(*symbol), module_.address_of(*symbol), stubs[next_]}, target, library_, number};
  redirection_count = std::max(redirection_count, next_ + 1);
  if (redefine(module_, editor_, redirection)) {
    library_->witness = symbol;
  } else {
    redirection = {};
  }
}

void Redirector::redirect(std::span<const LibraryWrapper> wrappers) {
  for (const LibraryWrapper& wrapper : wrappers) redirect(wrapper.name, wrapper.function);
}

bool redefine(const Module& module, Editor& editor, const Binding& binding) {
  return std::ranges::all_of(module.definitions(binding.name), [&](Symbol* symbol) {
    return module.address_of(*symbol) != binding.real || editor.redefine(*symbol, binding.entry);
  });
}

void* real_definition(const Module& module, const char* name) {
  const Symbol* symbol = module.find(name);
  return symbol != nullptr ? real_address(module.address_of(*symbol)) : nullptr;
}

void wrap_libraries_in(const Module& module) {
  if (std::ranges::any_of(known_libraries(), [&](const Library& library) { return is_in(library, module); })) return;
  for (const auto wrap : kinds) wrap(module);
#ifdef CULPRIT_HAS_JVMTI
  languages::notice_jvm(module);
#endif
}

void forget_unloaded_libraries() {
  if (library_count == 0) return;
  static_assert(libraries.size() <= 64);
  std::uint64_t are_loaded = 0;
  for_each_module(1, [&](const Module& module, unsigned /*place*/) {
    for (std::size_t i = 0; i < library_count; ++i) are_loaded |= std::uint64_t{is_in(libraries[i], module)} << i;
  });
  for (std::size_t i = 0; i < library_count; ++i) {
    if ((are_loaded >> i & 1U) != 0 || libraries[i].witness == nullptr) continue;
    for (Redirection& redirection : redirections()) {
      if (redirection.library == &libraries[i]) redirection = {};
    }
    libraries[i] = {};
  }
}

std::span<Redirection> redirections() { return {all_redirections.data(), redirection_count}; }

}  // namespace culprit::runtime
