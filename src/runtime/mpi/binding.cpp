// At a process's first MPI call: finds its MPI library, and loads the shim that was built for it.

#include <dlfcn.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "runtime/chunks.hpp"
#include "runtime/libraries.hpp"
#include "runtime/modules.hpp"
#include "runtime/mpi/recording.hpp"
#include "runtime/process.hpp"
#include "wire/mpi_functions.hpp"

namespace culprit::runtime::mpi {

using Slots = std::array<void*, wire::mpi_names.size() * forms>;
[[gnu::used]] constinit Slots slots asm("culprit_mpi_slots"){};

namespace {

/// "site" is for a shim that was built for one cluster's own MPI.
constexpr std::array shims{"site", "openmpi", "mpich"};

constinit Slots real{};
constinit void* scope = nullptr;
constinit std::atomic<long> binder{0};
constinit std::atomic<bool> is_bound{false};

/// An executable has its own copy of the library's variables that it uses, and that copy is the live one.
void* find(const char* symbol) {
  if (std::strncmp(symbol, "PMPI_", 5) == 0) return find_in(scope, symbol);
  void* global = find_in(RTLD_DEFAULT, symbol);
  return global != nullptr ? global : find_in(scope, symbol);
}

constinit const Host host{real.data(), find, enter, enter_poll, leave, fail_poll, add, define};

void* find_real(unsigned slot) {
  std::array<char, 64> name{};
  stpcpy(stpcpy(stpcpy(name.data(), slot % 2 == 1 ? "P" : ""), wire::mpi_names[slot / forms]),
         slot % forms >= 2 ? "_c" : "");
  return find_in(scope, name.data());
}

bool load_shim(const char* kind, Slots& wrappers) {
  Dl_info self{};
  std::array<char, PATH_MAX + 64> path{};
  if (dladdr(&host, &self) == 0 || realpath(self.dli_fname, path.data()) == nullptr) return false;
  stpcpy(stpcpy(stpcpy(std::strrchr(path.data(), '/'), "/libculprit-mpi-"), kind), ".so");
  void* library = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) dlerror();
  auto* shim = reinterpret_cast<Shim*>(library != nullptr ? find_in(library, shim_entry) : nullptr);
  return shim != nullptr && shim(host, wrappers.data());
}

void bind_all(const char* symbol, std::uint64_t caller) {
  if ((scope = scope_defining(symbol, caller)) == nullptr) fail_for_lack_of(symbol);
  for (unsigned slot = 0; slot < real.size(); ++slot) real[slot] = find_real(slot);
  static constinit Slots wrappers{};
  Thread* thread = recorder_for(wire::mpi);
  if (thread != nullptr) {
    const bool has_shim = std::ranges::any_of(shims, [](const char* kind) { return load_shim(kind, wrappers); });
    if (!has_shim) define(*thread, {.what = wire::Definition::unknown_library}, nullptr);
    const Bookkeeping guard(*thread);
    report_modules(*thread);
  }
  for (unsigned slot = 0; slot < real.size(); ++slot) {
    // A program that looks for a large-count form finds ours even if its MPI has none. The plain form has its arguments
    // in the same places.
    const unsigned used = real[slot] == nullptr && slot % forms >= 2 ? slot - 2 : slot;
    void* target = real[used] != nullptr && wrappers[used] != nullptr ? wrappers[used] : real[used];
    __atomic_store_n(&slots[slot], target, __ATOMIC_RELEASE);
  }
}

}  // namespace

extern "C" [[gnu::used]] void* culprit_mpi_bind(unsigned slot, std::uint64_t caller) {
  const int saved = errno;
  set_up();
  const char* name = wire::mpi_names[slot / forms];
  const long self = raw_syscall(SYS_gettid);
  if (long first = 0; binder.compare_exchange_strong(first, self)) {
    bind_all(name, caller);
    is_bound = true;
  } else if (first == self && !is_bound) {
    return real[slot];
  }
  while (!is_bound) raw_syscall(SYS_sched_yield);
  if (slots[slot] == nullptr) fail_for_lack_of(name);
  errno = saved;
  return slots[slot];
}

}  // namespace culprit::runtime::mpi
