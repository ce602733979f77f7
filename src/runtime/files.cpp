#include "runtime/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <string_view>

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

using FileName = std::array<char, 256>;

/// Returns its length. A file keeps its name when it is deleted.
std::size_t read_name(int descriptor, FileName& path) {
  std::array<char, 32> link{"/proc/self/fd/"};
  std::size_t digits = 1;
  for (int rest = descriptor; rest >= 10; rest /= 10) ++digits;
  for (int rest = descriptor; digits > 0; rest /= 10) link[13 + digits--] = static_cast<char>('0' + rest % 10);
  const long length = std::max(0L, raw_syscall(SYS_readlinkat, AT_FDCWD, link.data(), path.data(), path.size() - 1));
  constexpr std::string_view deleted = " (deleted)";
  std::string_view name(path.data(), length);
  if (name.ends_with(deleted)) name.remove_suffix(deleted.size());
  path[name.size()] = '\0';
  return name.size();
}

std::uint64_t identify(Thread& thread, int descriptor, std::uint64_t other_end, bool by_name) {
  struct stat status{};
  if (descriptor < 0 || raw_syscall(SYS_fstat, descriptor, &status) != 0) return 0;
  const wire::ObjectKind kind = kind_of(status);
  if (kind == wire::ObjectKind::pipe || kind == wire::ObjectKind::socket) runtime.process->uses_channel = true;
  std::uint64_t identity = status.st_dev << 40U ^ status.st_ino;
  if (kind == wire::ObjectKind::event) {  // These all share one inode.
    identity = std::uint64_t{1} << 63U | std::uint64_t{runtime.process->id} << 32U | static_cast<unsigned>(descriptor);
  }
  FileName path;
  std::size_t length = 0;
  by_name &= S_ISREG(status.st_mode);
  if (by_name) {
    length = read_name(descriptor, path);
    identity ^= wire::hash_text(path.data(), length) >> 2U;  // The top two bits mark kinds of identity.
  }
  if (!runtime.process->needs_naming(identity) && other_end == 0) return identity;
  if (!by_name) length = read_name(descriptor, path);
  append(thread, wire::FileRecord{identity, other_end, kind}, path.data(), length + 1);
  return identity;
}

}  // namespace

std::uint64_t identify_file(Thread& thread, int descriptor, std::uint64_t other_end) {
  return identify(thread, descriptor, other_end, true);
}

std::uint64_t identify_locked_file(Thread& thread, int descriptor) { return identify(thread, descriptor, 0, false); }

}  // namespace culprit::runtime
