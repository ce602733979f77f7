// Redirects each MPI library's functions. At its first call, loads the shim that was built for that library.

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "runtime/binding/binder.hpp"
#include "runtime/binding/libraries.hpp"
#include "runtime/chunks.hpp"
#include "runtime/modules.hpp"
#include "runtime/mpi/recording.hpp"
#include "runtime/process.hpp"
#include "wire/mpi_functions.hpp"
#include "wire/shims.hpp"

extern "C" void culprit_mpi_first_call();

namespace culprit::runtime::mpi {
namespace {

using Slots = std::array<void*, wire::mpi_names.size() * forms>;

/// A shim has one set of these, so one MPI is recorded in a process: the first with a shim to be called.
constinit Slots real{};
constinit Slots wrappers{};
constinit Module recorded;
constinit bool has_shim = false;
constinit std::atomic<bool> is_binding{false};

/// An executable has its own copy of the library's variables that it uses. The library's references lead to that one.
void* find(const char* name) {
  const Symbol* wanted = recorded.find(name);
  void* address = real_definition(recorded, name);
  if (wanted == nullptr || ELF64_ST_TYPE(wanted->st_info) != STT_OBJECT) return address;
  recorded.for_each_reference([&](void* slot, const Symbol& symbol, bool /*is_call*/) {
    if (&symbol == wanted && slot != nullptr && address == recorded.address_of(symbol)) address = slot;
  });
  return address;
}

constinit const Host host{real.data(), find, enter, enter_poll, leave, fail_poll, add, define};

std::array<char, 64> name_of(unsigned slot) {
  std::array<char, 64> name{};
  char* end = name.data();
  // Not stpcpy: this runs before a sanitizer is ready to intercept it.
  for (const char* part : {slot % 2 == 1 ? "P" : "", wire::mpi_names[slot / forms], slot % forms >= 2 ? "_c" : ""}) {
    while (*part != '\0') *end++ = *part++;
  }
  return name;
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
  void* entry = library != nullptr ? dlsym(library, shim_entry) : nullptr;
  if (entry == nullptr) dlerror();
  return reinterpret_cast<Shim*>(entry);
}

/// Which of the installed shims has the library's ABI, or null.
const char* kind_of(const Module& module, const char* version) {
  // The standard ABI, which either family can offer beside its own.
  const char* name = std::strrchr(module.path(), '/');
  if (std::strstr(name != nullptr ? name : module.path(), "_abi") != nullptr) return nullptr;
  if (module.defines("ompi_mpi_comm_world")) return "openmpi";
  // A layer with an ABI of its own names the MPI beneath it too, on a later line.
  const char* line_end = version + std::strcspn(version, "\n");
  const auto is_named = [&](const char* family) {
    const char* found = std::strstr(version, family);
    return found != nullptr && found < line_end;
  };
  return std::ranges::any_of(std::array{"MPICH", "MVAPICH", "Intel(R) MPI"}, is_named) ? "mpich" : nullptr;
}

/// The one that was built for this very library, or else the one for its family, or null.
Shim* find_shim(const Module& module) {
  // Not on the stack, which may be small. Only one thread comes here at a time.
  static constinit std::array<char, PATH_MAX> folder{};
  static constinit std::array<char, 1U << 15U> version{};
  void* ask = real_definition(module, "PMPI_Get_library_version");
  if (ask == nullptr || realpath(runtime_path(), folder.data()) == nullptr) return nullptr;
  *std::strrchr(folder.data(), '/') = '\0';
  int length = 0;
  reinterpret_cast<int (*)(char*, int*)>(ask)(version.data(), &length);

  const auto key = wire::library_key(module.path(), version.data());
  constexpr const char* release = "/" CULPRIT_SHIM_HASH "/";
  for (const auto& [start, rest] : wire::site_folders(folder.data())) {
    if (Shim* shim = open_shim({start, rest, release, key.data(), "/", wire::site_shim})) return shim;
  }
  return open_shim({folder.data(), "/libculprit-mpi-", kind_of(module, version.data()), ".so"});
}

template <class Visit>
void for_each_function(const Library& library, Visit visit) {
  for (Redirection& redirection : redirections()) {
    if (redirection.library == &library) visit(redirection);
  }
}

/// Fills `wrappers`, or returns false.
bool install_shim(const Library& library) {
  Shim* shim = has_shim ? nullptr : find_shim(library.module);
  if (shim == nullptr) return false;
  recorded = library.module;
  real = {};
  for_each_function(library, [](const Redirection& function) { real[function.number] = function.real; });
  return has_shim = shim(host, wrappers.data());
}

/// A library with MPI's names but not its profiling interface is a profiler or a serial stand-in, if a real MPI is
/// there.
bool stands_beside_real_mpi(const Module& module) {
  const auto is_real = [](const Redirection& one) {
    return one.real != nullptr && is_same_text(one.name, "PMPI_Init");
  };
  return !module.defines("PMPI_Init") && std::ranges::any_of(redirections(), is_real);
}

void bind_library(const Library& library) {
  Thread* thread = recorder_for(wire::mpi);
  const bool is_recorded = thread != nullptr && install_shim(library);
  if (thread != nullptr) {
    if (!is_recorded && !stands_beside_real_mpi(library.module))
      define(*thread, {.what = wire::Definition::unknown_library}, nullptr);
    const Bookkeeping guard(*thread);
    report_modules(*thread);
  }
  for_each_function(library, [&](Redirection& function) {
    void* wrapper = is_recorded ? wrappers[function.number] : nullptr;
    __atomic_store_n(&function.target, wrapper != nullptr ? wrapper : function.real, __ATOMIC_RELEASE);
  });
}

}  // namespace

extern "C" [[gnu::used]] void* culprit_mpi_bind() {
  Redirection& function = *entered;
  // Waiting for the thread that is binding could deadlock, since this one may hold the loader's lock.
  if (is_binding.exchange(true)) return function.real;
  const int saved = errno;
  if (function.target == reinterpret_cast<void*>(&culprit_mpi_first_call)) bind_library(*function.library);
  errno = saved;
  is_binding = false;
  return function.target;
}

void wrap_library(const Module& module) {
  if (!module.defines("MPI_Init") && !module.defines("PMPI_Init")) return;
  Redirector redirector(module);
  for (unsigned slot = 0; slot < real.size(); ++slot)
    redirector.redirect(name_of(slot).data(), reinterpret_cast<void*>(&culprit_mpi_first_call), slot);
}

}  // namespace culprit::runtime::mpi
