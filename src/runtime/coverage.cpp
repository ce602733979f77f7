#include "runtime/coverage.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <charconv>
#include <cstring>

#include "runtime/process.hpp"
#include "runtime/x86_64.hpp"

namespace culprit::runtime {
namespace {

constexpr int most_generations = 256;

/// 0 if it is unknown.
long parent_of(long process) {
  std::array<char, 32> path{"/proc/"};
  char* const end = std::to_chars(path.data() + std::strlen(path.data()), path.data() + path.size(), process).ptr;
  std::memcpy(end, "/stat", sizeof "/stat");
  const long file = raw_syscall(SYS_openat, AT_FDCWD, path.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  std::array<char, 128> text{};
  raw_syscall(SYS_read, file, text.data(), text.size() - 1);
  raw_syscall(SYS_close, file);
  // The line reads "id (name) state parent ...", and the name may have brackets of its own.
  const char* digit = std::strrchr(text.data(), ')');
  if (digit == nullptr || std::strlen(digit) <= sizeof ") S") return 0;
  long parent = 0;
  for (digit += sizeof ") S"; *digit >= '0' && *digit <= '9'; ++digit) parent = parent * 10 + (*digit - '0');
  return parent;
}

bool descends_from(long ancestor) {
  long process = raw_syscall(SYS_getppid);
  for (int generation = 0; generation < most_generations && process > 1 && process != ancestor; ++generation)
    process = parent_of(process);
  return process == ancestor;
}

bool stays_on_cores_of(long process) {
  std::array<std::uint64_t, 64> own{};
  std::array<std::uint64_t, 64> allowed{};
  raw_syscall(SYS_sched_getaffinity, 0, sizeof own, own.data());
  raw_syscall(SYS_sched_getaffinity, process, sizeof allowed, allowed.data());
  for (std::size_t word = 0; word < own.size(); ++word) {
    if ((own[word] & ~allowed[word]) != 0) return false;
  }
  return true;
}

}  // namespace

bool is_covered_by_perf() {
  const wire::ArenaHeader& arena = *runtime.arena;
  // The kernel takes perf events away from a process that runs a file which its user may not read.
  if (raw_syscall(SYS_prctl, PR_GET_DUMPABLE) != 1) return false;
  return descends_from(arena.launcher) && (arena.perf_has_every_core || stays_on_cores_of(arena.launcher));
}

}  // namespace culprit::runtime
