#include "runtime/binding/binder.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/binding/libraries.hpp"
#include "runtime/languages/managed.hpp"
#include "runtime/process.hpp"

// The linker defines these around the section that holds every SystemWrapper.
[[gnu::visibility("hidden")]] extern culprit::runtime::SystemWrapper first_wrapper[] asm("__start_culprit_wrappers");
[[gnu::visibility("hidden")]] extern culprit::runtime::SystemWrapper last_wrapper[] asm("__stop_culprit_wrappers");

namespace culprit::runtime {
namespace {

constinit bool has_started = false;
constinit bool has_failed = false;
constinit Module libc;
constinit const char* own_path = nullptr;
constinit unsigned first_module_count = 0;
constinit unsigned long long loads_seen = 0;

/// A filter for "this may be the address of a wrapped function".
constinit std::array<std::uint64_t, 512> real_addresses{};

/// The wrappers that callers must be given one by one, since their definitions stay as they are.
constinit std::array<const Binding*, 4> by_call{};

std::span<SystemWrapper> system_wrappers() { return {first_wrapper, last_wrapper}; }

unsigned filter_bit(const void* address) {
  return reinterpret_cast<std::uint64_t>(address) * 0x9E3779B97F4A7C15 >> 49U;
}

bool may_be_real(const void* address) {
  return (real_addresses[filter_bit(address) / 64] >> filter_bit(address) % 64 & 1U) != 0;
}

template <class Matches>
const Binding* find_binding(Matches matches) {
  for (const Binding& binding : system_wrappers()) {
    if (binding.real != nullptr && matches(binding)) return &binding;
  }
  for (const Binding& binding : redirections()) {
    if (binding.real != nullptr && matches(binding)) return &binding;
  }
  return nullptr;
}

const Binding* binding_at(const void* entry) {
  return is_runtimes(entry) ? find_binding([&](const Binding& binding) { return binding.entry == entry; }) : nullptr;
}

bool is_glibc(const Module& module) {
  const auto is_named = [&](const char* name) { return is_same_text(module.soname(), name); };
  return std::ranges::any_of(std::array{"libc.so.6", "libpthread.so.0", "librt.so.1", "libdl.so.2"}, is_named);
}

Symbol* old_version_in(const Module& module, const char* name) {
  const Symbol* current = module.find(name);
  for (Symbol* symbol : module.definitions(name)) {
    const bool is_other = current != nullptr && module.address_of(*symbol) != real_address(module.address_of(*current));
    if (is_other && !is_runtimes(module.address_of(*symbol))) return symbol;
  }
  return nullptr;
}

/// Gives the wrappers that have no function yet those of this module. Modules come in the order of the loader's search.
void wrap_system_functions(const Module& module, bool is_executable) {
  // The user's own preloaded libraries come before the runtime, and see each call before we do.
  const bool is_linked = !is_executable && own_path != nullptr;
  // AddressSanitizer's library has glibc's signatures, and behind it every call would have the same site.
  const bool has_glibc = is_glibc(module) || (is_linked && module.defines("__asan_init"));
  Editor editor(module);
  for (SystemWrapper& wrapper : system_wrappers()) {
    const Definer definer = wrapper.definer;
    const bool is_definer = definer == Definer::executable  ? is_executable
                            : definer == Definer::allocator ? is_linked
                                                            : has_glibc;
    if (!is_definer || wrapper.real != nullptr) continue;
    const Symbol* symbol =
        definer == Definer::glibc_old ? old_version_in(module, wrapper.name) : module.find(wrapper.name);
    if (symbol == nullptr || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
    wrapper.real = module.address_of(*symbol);
    if (definer == Definer::glibc_by_call) {
      *std::ranges::find(by_call, nullptr) = &wrapper;
    } else if (!redefine(module, editor, wrapper)) {
      has_failed = true;
    }
  }
}

/// Another library's function of that name may be the one that a call is yet to be bound to.
void drop_ambiguous_calls(const Module& module) {
  for (const Binding*& binding : by_call) {
    if (binding != nullptr && module.defines(binding->name) && !module.holds(binding->real)) binding = nullptr;
  }
}

/// Corrects the references that the loader has bound to a real function.
void rebind_references(const Module& module) {
  Editor editor(module);
  module.for_each_reference([&](void*& slot, const Symbol& symbol, bool is_call) {
    // Aliases share an address, as read and __read do, so the name must match too.
    const auto has_name = [&](const Binding& binding) { return is_same_text(binding.name, module.name_of(symbol)); };
    const Binding* found = nullptr;
    if (may_be_real(slot))
      found = find_binding([&](const Binding& binding) { return binding.real == slot && has_name(binding); });
    if (found == nullptr && is_call && symbol.st_shndx == SHN_UNDEF && module.holds(slot)) {
      for (const Binding* binding : by_call) found = binding != nullptr && has_name(*binding) ? binding : found;
    }
    if (found != nullptr) editor.write(static_cast<void*>(&slot), reinterpret_cast<std::uint64_t>(found->entry));
  });
}

/// For the modules past the first `known`. It does no harm to repeat this for a module.
void bind_modules(unsigned known) {
  forget_unloaded_libraries();
  for_each_module(known, [](const Module& module, unsigned place) {
    drop_ambiguous_calls(module);
    if (place > 0) wrap_libraries_in(module);
    languages::notice_cpython(module);
    languages::notice_node(module);
  });
  find_binding([](const Binding& binding) {
    real_addresses[filter_bit(binding.real) / 64] |= std::uint64_t{1} << filter_bit(binding.real) % 64;
    return false;
  });
  for_each_module(known, [](const Module& module, unsigned /*place*/) {
    if (!module.holds(&libc)) rebind_references(module);
  });
}

struct Census {
  const void* wanted;  ///< An address.
  unsigned modules;
  unsigned place_of_wanted;
  unsigned long long loads;  ///< How many modules were ever loaded.
};

Census take_census(const void* wanted) {
  Census census{.wanted = wanted};
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, std::size_t /*size*/, void* context) {
        auto& counted = *static_cast<Census*>(context);
        counted.loads = loaded->dlpi_adds;
        if (counted.loads == loads_seen) return 1;
        if (Module(*loaded).holds(counted.wanted)) counted.place_of_wanted = counted.modules;
        ++counted.modules;
        return 0;
      },
      &census);
  return census;
}

/// Every module's start-up code calls __gmon_start__ if the process has one. By then dlopen has relocated all that it
/// loads, has run none of their constructors, and holds the lock that keeps other threads from loading more. Wrapping
/// dlopen itself would not do, since it searches by its caller's address.
void on_module_start(const void* caller) {
  set_up();
  if (!is_bound()) return;
  const Census census = take_census(caller);
  // One of the first modules starts without that lock, perhaps while another thread is halfway through a dlopen.
  if (census.place_of_wanted < first_module_count) return;
  const auto added = static_cast<unsigned>(std::min<unsigned long long>(census.loads - loads_seen, census.modules));
  loads_seen = census.loads;
  bind_modules(std::max(census.modules - added, first_module_count));
}

}  // namespace

CULPRIT_EXPORT void __gmon_start__() { on_module_start(__builtin_return_address(0)); }

// A program built with -pg has its own, which the loader prefers to ours.
CULPRIT_WRAP_FROM(executable, void, profiling_start, "__gmon_start__", "culprit_profiling_start") {
  on_module_start(__builtin_return_address(0));
  CULPRIT_REAL(profiling_start)();
}

// Libraries find their own files from the address of a function.
CULPRIT_WRAP(int, dladdr, const void* address, Dl_info* found) {
  const Binding* binding = binding_at(address);
  const int result = CULPRIT_REAL(dladdr)(binding != nullptr ? binding->real : address, found);
  if (binding != nullptr && result != 0) {
    found->dli_sname = binding->name;
    found->dli_saddr = const_cast<void*>(address);
  }
  return result;
}

void bind_first_modules() {
  if (std::exchange(has_started, true)) return;
  for_each_module(0, [](const Module& module, unsigned /*place*/) {
    if (is_same_text(module.soname(), "libc.so.6")) libc = module;
  });
  // Under another C library, such as musl, the wrappers would misread every lock and stream.
  has_failed = libc.segments().empty() || must_stand_down();
  for_each_module(0, [](const Module& module, unsigned place) {
    if (!has_failed) wrap_system_functions(module, place == 0);
    if (module.holds(&libc)) own_path = module.path();
  });
  const Census census = take_census(nullptr);
  first_module_count = census.modules;
  loads_seen = census.loads;
  if (is_bound()) bind_modules(0);
}

bool is_bound() { return has_started && !has_failed; }

void* real_address(void* address) {
  const Binding* binding = binding_at(address);
  return binding != nullptr ? binding->real : address;
}

void* find_in_glibc(const char* name) {
  const Symbol* symbol = libc.find(name);
  return symbol != nullptr ? real_address(libc.address_of(*symbol)) : nullptr;
}

const char* runtime_path() { return own_path; }

}  // namespace culprit::runtime
