// The kernel refuses mlockall if all that is mapped exceeds `ulimit -l`, which with the runtime's mappings it nearly
// always does. That limit can seldom be raised, so the program's own mappings are then locked one by one.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cerrno>

#include "runtime/binding/wrapper.hpp"
#include "runtime/process.hpp"
#include "runtime/x86_64.hpp"

namespace culprit::runtime {
namespace {

/// Calls `visit(begin, end)` for each mapping. A line of the list starts with those two in hexadecimal, as "7f00-7f80
/// ".
template <class Visit>
bool for_each_mapping(Visit visit) {
  const long file = raw_syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  std::array<std::uint64_t, 2> bounds{};
  std::size_t field = 0;
  std::array<char, 1024> text{};
  for (long length = 0; (length = raw_syscall(SYS_read, file, text.data(), text.size())) > 0;) {
    for (long i = 0; i < length; ++i) {
      const char letter = text[i];
      if (letter == '\n') {
        visit(bounds[0], bounds[1]);
        bounds = {};
        field = 0;
      } else if (letter == '-' || letter == ' ') {
        ++field;
      } else if (field < bounds.size()) {
        bounds[field] = bounds[field] * 16 + (letter <= '9' ? letter - '0' : letter - 'a' + 10);
      }
    }
  }
  raw_syscall(SYS_close, file);
  return true;
}

bool lock_programs_mappings(int flags) {
  const auto is_programs = [](std::uint64_t begin) {
    return begin != reinterpret_cast<std::uint64_t>(runtime.arena) &&
           begin != reinterpret_cast<std::uint64_t>(runtime.process);
  };
  std::uint64_t bytes = 0;
  rlimit limit{};
  raw_syscall(SYS_getrlimit, RLIMIT_MEMLOCK, &limit);
  const bool is_listed =
      for_each_mapping([&](std::uint64_t begin, std::uint64_t end) { bytes += is_programs(begin) ? end - begin : 0; });
  if (!is_listed || bytes > limit.rlim_cur) return false;
  // As in mlockall, a mapping that cannot be locked is no failure.
  return for_each_mapping([&](std::uint64_t begin, std::uint64_t end) {
    if (is_programs(begin)) raw_syscall(SYS_mlock2, begin, end - begin, (flags & MCL_ONFAULT) != 0 ? MLOCK_ONFAULT : 0);
  });
}

}  // namespace

CULPRIT_WRAP(int, mlockall, int flags) {
  const int saved = errno;
  const int result = CULPRIT_REAL(mlockall)(flags);
  if (result == 0 || errno != ENOMEM || runtime.arena == nullptr || !lock_programs_mappings(flags)) return result;
  errno = saved;
  return (flags & MCL_FUTURE) != 0 ? CULPRIT_REAL(mlockall)(flags & ~MCL_CURRENT) : 0;
}

}  // namespace culprit::runtime
