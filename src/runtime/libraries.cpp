#include "runtime/libraries.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>

#include "runtime/next.hpp"
#include "runtime/x86_64.hpp"

namespace culprit::runtime {

constinit std::atomic<std::uint32_t> unloadings{0};

namespace {

CULPRIT_NEXT(close_library, "dlclose", nullptr);

/// The library that gives `symbol` to the loaded module at `path`.
void* definer_for(const char* path, const char* symbol) {
  void* user = path != nullptr && path[0] != '\0' ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (user == nullptr) {
    dlerror();
    return nullptr;
  }
  void* address = find_in(user, symbol);
  Dl_info found{};
  const bool is_found = address != nullptr && dladdr(address, &found) != 0 && !are_in_one_module(address, &unloadings);
  void* definer = is_found ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  reinterpret_cast<int (*)(void*)>(next_close_library.get())(user);
  return definer;
}

struct NthModule {
  int left;
  std::array<char, 1024> path;
};

int copy_path(dl_phdr_info* module, std::size_t /*size*/, void* context) {
  auto& wanted = *static_cast<NthModule*>(context);
  if (wanted.left-- > 0) return 0;
  std::strncpy(wanted.path.data(), module->dlpi_name, wanted.path.size() - 1);
  return 1;
}

}  // namespace

void* find_in(void* scope, const char* symbol) {
  void* address = dlsym(scope, symbol);
  if (address == nullptr) dlerror();
  return address;
}

bool are_in_one_module(const void* one, const void* other) {
  Dl_info first{};
  Dl_info second{};
  return dladdr(one, &first) != 0 && dladdr(other, &second) != 0 && first.dli_fbase == second.dli_fbase;
}

void* scope_defining(const char* symbol, std::uint64_t caller) {
  if (find_in(RTLD_NEXT, symbol) != nullptr) return RTLD_NEXT;
  Dl_info module{};
  if (dladdr(reinterpret_cast<void*>(caller), &module) != 0) {
    if (void* definer = definer_for(module.dli_fname, symbol)) return definer;
  }
  // The caller relies on what its plug-in was linked with. dlopen may not be called from inside dl_iterate_phdr.
  for (int index = 0;; ++index) {
    NthModule wanted{index, {}};
    if (dl_iterate_phdr(copy_path, &wanted) == 0) return nullptr;
    if (void* definer = definer_for(wanted.path.data(), symbol)) return definer;
  }
}

void fail_for_lack_of(const char* symbol) {
  for (const char* text : {"culprit: the program calls ", symbol, ", which none of its libraries defines.\n"}) {
    raw_syscall(SYS_write, 2, text, std::strlen(text));
  }
  raw_syscall(SYS_exit_group, 127);
  __builtin_unreachable();
}

}  // namespace culprit::runtime
