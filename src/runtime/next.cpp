#include "runtime/next.hpp"

#include <dlfcn.h>

#include <cerrno>

// The linker defines these around the section that holds every Next.
extern culprit::runtime::Next first_next[] asm("__start_culprit_next");
extern culprit::runtime::Next last_next[] asm("__stop_culprit_next");

namespace culprit::runtime {

void* Next::resolve() {
  const int saved = errno;
  void* found = dlsym(RTLD_NEXT, name);
  if (version != nullptr) {
    // dlvsym skips an interposer without versions, such as a sanitizer, which must still see the call.
    void* exact = dlvsym(RTLD_NEXT, name, version);
    Dl_info first{};
    Dl_info second{};
    if (dladdr(found, &first) == 0 || (dladdr(exact, &second) != 0 && first.dli_fbase == second.dli_fbase)) {
      found = exact;
    }
  }
  if (found == nullptr) dlerror();
  address.store(found, std::memory_order_relaxed);
  errno = saved;
  return found;
}

void resolve_all() {
  for (Next* next = first_next; next != last_next; ++next) next->get();
}

}  // namespace culprit::runtime
