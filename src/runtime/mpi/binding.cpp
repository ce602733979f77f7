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
#include "wire/shims.hpp"

namespace culprit::runtime::mpi {

using Slots = std::array<void*, wire::mpi_names.size() * forms>;
[[gnu::used]] constinit Slots slots asm("culprit_mpi_slots"){};

namespace {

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

/// The shim whose path is these parts, or null.
Shim* open_shim(std::initializer_list<const char*> parts) {
  static constinit std::array<char, PATH_MAX> path{};
  char* end = path.data();
  for (const char* part : parts) {
    if (part == nullptr || std::strlen(part) >= static_cast<std::size_t>(path.end() - end)) return nullptr;
    end = stpcpy(end, part);
  }
  void* library = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) dlerror();
  return reinterpret_cast<Shim*>(library != nullptr ? find_in(library, shim_entry) : nullptr);
}

/// Which of the installed shims has the library's ABI, or null.
const char* kind_of(const char* path, const char* version) {
  // The standard ABI, which either family can offer beside its own.
  const char* name = std::strrchr(path, '/');
  if (std::strstr(name != nullptr ? name : path, "_abi") != nullptr) return nullptr;
  if (find("ompi_mpi_comm_world") != nullptr) return "openmpi";
  const auto is_named = [&](const char* family) { return std::strstr(version, family) != nullptr; };
  return std::ranges::any_of(std::array{"MPICH", "MVAPICH", "Intel(R) MPI"}, is_named) ? "mpich" : nullptr;
}

/// The one that was built for this very library, or else the one for its family, or null.
Shim* find_shim() {
  // Not on the stack, which may be small. Only one thread comes here.
  static constinit std::array<char, PATH_MAX> folder{};
  static constinit std::array<char, 1U << 15U> version{};
  void* ask = find("PMPI_Get_library_version");
  Dl_info self{};
  Dl_info library{};
  if (ask == nullptr || dladdr(ask, &library) == 0 || dladdr(&host, &self) == 0 ||
      realpath(self.dli_fname, folder.data()) == nullptr)
    return nullptr;
  *std::strrchr(folder.data(), '/') = '\0';
  int length = 0;
  reinterpret_cast<int (*)(char*, int*)>(ask)(version.data(), &length);

  const auto key = wire::library_key(library.dli_fname, version.data());
  constexpr const char* release = "/" CULPRIT_SHIM_HASH "/";
  for (const auto& [start, rest] : wire::site_folders(folder.data())) {
    if (Shim* shim = open_shim({start, rest, release, key.data(), "/", wire::site_shim})) return shim;
  }
  return open_shim({folder.data(), "/libculprit-mpi-", kind_of(library.dli_fname, version.data()), ".so"});
}

void bind_all(const char* symbol, std::uint64_t caller) {
  if ((scope = scope_defining(symbol, caller)) == nullptr) fail_for_lack_of(symbol);
  for (unsigned slot = 0; slot < real.size(); ++slot) real[slot] = find_real(slot);
  static constinit Slots wrappers{};
  Thread* thread = recorder_for(wire::mpi);
  if (thread != nullptr) {
    Shim* shim = find_shim();
    if (shim == nullptr || !shim(host, wrappers.data()))
      define(*thread, {.what = wire::Definition::unknown_library}, nullptr);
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
