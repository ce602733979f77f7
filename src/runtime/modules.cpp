#include "runtime/modules.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

#include "runtime/binding/wrapper.hpp"
#include "runtime/chunks.hpp"
#include "runtime/delay.hpp"
#include "runtime/languages/managed.hpp"
#include "runtime/process.hpp"
#include "runtime/stacks.hpp"

namespace culprit::runtime {
namespace {

constinit std::atomic<unsigned long long> loads_reported{0};

struct Report {
  Thread& thread;
  unsigned long long loads;
};

/// The module's absolute path, since the launcher has a folder of its own.
std::size_t path_of(const char* name, std::array<char, 1024>& path) {
  long length = 0;
  if (name[0] == '\0') {
    length = std::max(0L, raw_syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path.data(), path.size() - 1));
  } else if (name[0] != '/' && std::strchr(name, '/') != nullptr) {
    length = std::max(0L, raw_syscall(SYS_getcwd, path.data(), path.size() - 1));
    if (length > 0) path[length - 1] = '/';
  }
  const std::size_t rest = std::min(std::strlen(name), path.size() - 1 - length);
  copy_bytes(path.data() + length, name, rest);
  path[length + rest] = '\0';
  return length + rest + 1;
}

int report_module(dl_phdr_info* module, std::size_t /*size*/, void* context) {
  auto& report = *static_cast<Report*>(context);
  report.loads = module->dlpi_adds;
  if (report.loads == loads_reported) return 1;
  wire::ModuleRecord record{now(), ~std::uint64_t{0}, 0, module->dlpi_addr};
  for (int i = 0; i < module->dlpi_phnum; ++i) {
    const auto& segment = module->dlpi_phdr[i];
    if (segment.p_type != PT_LOAD) continue;
    const std::uint64_t begin = module->dlpi_addr + segment.p_vaddr;
    record.begin = std::min(record.begin, begin);
    record.end = std::max(record.end, begin + segment.p_memsz);
    if ((segment.p_flags & PF_X) != 0) mark_code(begin, begin + segment.p_memsz);
  }
  if (module->dlpi_name[0] == '\0') runtime.executable_bias = module->dlpi_addr;
  std::array<char, 1024> path;
  append(report.thread, record, path.data(), path_of(module->dlpi_name, path));
  note_module_for_delay(path.data(), module->dlpi_addr);
  return 0;
}

int find_address(dl_phdr_info* module, std::size_t /*size*/, void* bias) {
  return module->dlpi_addr == *static_cast<std::uint64_t*>(bias) ? 1 : 0;
}

}  // namespace

void report_modules(Thread& thread) {
  Report report{thread, 0};
  dl_iterate_phdr(report_module, &report);
  loads_reported = report.loads;
}

// dlopen is not wrapped, since it searches by its caller's address. A library is reported before it goes instead.
CULPRIT_WRAP(int, dlclose, void* handle) {
  Thread* thread = recorder_for(wire::all_families);
  if (thread == nullptr || handle == nullptr) return CULPRIT_REAL(dlclose)(handle);
  const auto* library = static_cast<const link_map*>(handle);
  std::uint64_t bias = library->l_addr;
  const auto inside = reinterpret_cast<std::uint64_t>(library->l_ld);
  {
    const Bookkeeping guard(*thread);
    report_modules(*thread);
  }
  const languages::Walk walk = languages::pause_engine();
  const int result = CULPRIT_REAL(dlclose)(handle);
  languages::resume_engine(walk);
  if (dl_iterate_phdr(find_address, &bias) == 0 && (thread = recorder_for(wire::all_families)) != nullptr) {
    const Bookkeeping guard(*thread);
    append(*thread, wire::ModuleRecord{now(), inside, inside, bias});
  }
  return result;
}

}  // namespace culprit::runtime
