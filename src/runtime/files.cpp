#include "runtime/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "runtime/chunks.hpp"
#include "runtime/process.hpp"
#include "runtime/x86_64.hpp"

namespace culprit::runtime {
namespace {

wire::ObjectKind kind_of(const struct stat& status) {
  const unsigned driver = major(status.st_rdev);
  switch (status.st_mode & S_IFMT) {
    case S_IFIFO: return wire::ObjectKind::pipe;
    case S_IFSOCK: return wire::ObjectKind::socket;
    case S_IFCHR:
      return driver == 4 || driver == 5 || (driver >= 136 && driver <= 143) ? wire::ObjectKind::terminal
                                                                            : wire::ObjectKind::file;
    case 0: return wire::ObjectKind::event;
    default: return wire::ObjectKind::file;
  }
}

void record_file(Thread& thread, int descriptor, const wire::FileRecord& record) {
  std::array<char, 32> link{"/proc/self/fd/"};
  std::size_t digits = 1;
  for (int rest = descriptor; rest >= 10; rest /= 10) ++digits;
  for (int rest = descriptor; digits > 0; rest /= 10) link[13 + digits--] = static_cast<char>('0' + rest % 10);
  std::array<char, 256> path;
  const long length = std::max(0L, raw_syscall(SYS_readlinkat, AT_FDCWD, link.data(), path.data(), path.size() - 1));
  path[length] = '\0';
  append(thread, record, path.data(), length + 1);
}

}  // namespace

std::uint64_t identify_file(Thread& thread, int descriptor, std::uint64_t other_end) {
  struct stat status{};
  if (descriptor < 0 || raw_syscall(SYS_fstat, descriptor, &status) != 0) return 0;
  const wire::ObjectKind kind = kind_of(status);
  std::uint64_t identity = status.st_dev << 40U ^ status.st_ino;
  if (kind == wire::ObjectKind::event) {  // These all share one inode.
    identity = std::uint64_t{1} << 63U | std::uint64_t{runtime.process->id} << 32U | static_cast<unsigned>(descriptor);
  }
  if (runtime.process->needs_naming(identity) || other_end != 0)
    record_file(thread, descriptor, {identity, other_end, kind});
  return identity;
}

}  // namespace culprit::runtime
