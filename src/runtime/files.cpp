#include "runtime/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <string_view>

#include "runtime/chunks.hpp"
#include "runtime/io/addresses.hpp"
#include "runtime/process.hpp"

namespace culprit::runtime {
namespace {

using wire::ObjectKind;

/// libc closes some descriptors unseen, so what is remembered of one is asked again after this long.
constexpr std::int64_t memory_ns = 100'000'000;

/// A forked child inherits these with the descriptors. Threads do not lock them: a torn entry only loses a link.
struct Remembered {
  File file;
  int descriptor_plus_one = 0;
  std::int64_t asked_ns = 0;
};
constinit std::array<Remembered, 4096> remembered{};
constinit std::atomic<std::uint32_t> events_made{0};

Remembered& entry_for(int descriptor) { return remembered[static_cast<unsigned>(descriptor) % remembered.size()]; }

File remembered_of(int descriptor) {
  const Remembered& entry = entry_for(descriptor);
  return entry.descriptor_plus_one == descriptor + 1 ? entry.file : File();
}

void remember(int descriptor, const File& file) { entry_for(descriptor) = {file, descriptor + 1, now()}; }

ObjectKind kind_of(const struct stat& status) {
  const unsigned driver = major(status.st_rdev);
  switch (status.st_mode & S_IFMT) {
    case S_IFIFO: return ObjectKind::pipe;
    case S_IFSOCK: return ObjectKind::socket;
    case S_IFCHR:
      return driver == 4 || driver == 5 || (driver >= 136 && driver <= 143) ? ObjectKind::terminal : ObjectKind::file;
    case 0: return ObjectKind::event;
    default: return ObjectKind::file;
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

void record_name(Thread& thread, int descriptor, const File& file, std::uint64_t other_end = 0) {
  if (!runtime.process->needs_naming(file.identity) && other_end == 0) return;
  FileName path;
  const std::size_t length = read_name(descriptor, path);
  append(thread, wire::FileRecord{file.identity, other_end, file.kind}, path.data(), length + 1);
}

/// By its inode alone.
File inode_of(int descriptor) {
  struct stat status{};
  if (descriptor < 0 || raw_syscall(SYS_fstat, descriptor, &status) != 0) return {};
  return {.identity = status.st_dev << 40U ^ status.st_ino, .kind = kind_of(status)};
}

File event_file(std::uint32_t number, ObjectKind kind) {
  const std::uint64_t identity = std::uint64_t{1} << 63U | std::uint64_t{runtime.process->id} << 32U | number;
  return {identity, identity, identity, kind};
}

File own_signals_file(Thread& thread) {
  const File file{signals_of(runtime.process->id), signals_of(runtime.process->id), 0, ObjectKind::signals};
  if (runtime.process->needs_naming(file.identity)) append(thread, wire::FileRecord{file.identity, 0, file.kind});
  return file;
}

/// `side` is ObjectKind::connection unless the socket has just been accepted or connected.
File describe_socket(Thread& thread, int descriptor, File file, ObjectKind side) {
  const Endpoint endpoint = endpoint_of(descriptor, side);
  if (endpoint.channel == 0) {
    record_name(thread, descriptor, file);
    return file;
  }
  file.in = endpoint.channel;
  file.out = endpoint.listens ? 0 : endpoint.channel ^ 1U;
  file.kind = endpoint.listens ? ObjectKind::listener : side;
  append(thread, wire::FileRecord{file.identity, file.in, file.kind}, &endpoint.address, sizeof endpoint.address);
  return file;
}

/// Adds the channels to a file that has them, and remembers it.
File find_channels(Thread& thread, int descriptor, File file) {
  const File before = remembered_of(descriptor);
  if (file.kind == ObjectKind::pipe || file.kind == ObjectKind::socket) runtime.process->uses_channel = true;
  if (file.kind == ObjectKind::socket) {
    const bool is_known = before.identity == file.identity && before.in != 0;
    file = is_known ? before : describe_socket(thread, descriptor, file, ObjectKind::connection);
  } else if (file.kind == ObjectKind::event && before.kind == ObjectKind::signals) {
    file = own_signals_file(thread);
  } else if (file.kind == ObjectKind::event) {
    file = before.kind == ObjectKind::event ? before : event_file(descriptor, file.kind);
    record_name(thread, descriptor, file);
  } else if (file.kind == ObjectKind::pipe) {
    file.in = file.out = file.identity;
    record_name(thread, descriptor, file);
  }
  if (file.identity != 0) remember(descriptor, file);
  return file;
}

}  // namespace

File identify_file(Thread& thread, int descriptor) {
  if (descriptor == own_signals) return own_signals_file(thread);
  File file = find_channels(thread, descriptor, inode_of(descriptor));
  if (file.identity == 0 || (file.kind != ObjectKind::file && file.kind != ObjectKind::terminal)) return file;
  FileName path;
  const std::size_t length = read_name(descriptor, path);
  file.identity ^= wire::hash_text(path.data(), length) >> 2U;  // The top two bits mark kinds of identity.
  if (runtime.process->needs_naming(file.identity))
    append(thread, wire::FileRecord{file.identity, 0, file.kind}, path.data(), length + 1);
  return file;
}

File recall_file(Thread& thread, int descriptor, std::int64_t time_ns) {
  if (descriptor < 0) return identify_file(thread, descriptor);
  const Remembered& entry = entry_for(descriptor);
  const bool is_fresh = entry.descriptor_plus_one == descriptor + 1 && time_ns - entry.asked_ns < memory_ns;
  const File file = is_fresh ? entry.file : find_channels(thread, descriptor, inode_of(descriptor));
  if (file.kind == ObjectKind::signals) return own_signals_file(thread);
  return file.in != 0 ? file : File();
}

std::uint64_t identify_locked_file(Thread& thread, int descriptor) {
  const File file = inode_of(descriptor);
  if (file.identity != 0) record_name(thread, descriptor, file);
  return file.identity;
}

void note_connection(Thread& thread, int descriptor, ObjectKind kind) {
  const File file = inode_of(descriptor);
  runtime.process->uses_channel = true;
  if (file.kind == ObjectKind::socket) remember(descriptor, describe_socket(thread, descriptor, file, kind));
}

void note_socket_pair(Thread& thread, int one, int other) {
  runtime.process->uses_channel = true;
  const std::array descriptors{one, other};
  const std::array identities{inode_of(one).identity, inode_of(other).identity};
  for (std::size_t i = 0; i < 2; ++i) {
    const File file{identities[i], identities[i], identities[1 - i], ObjectKind::socket};
    remember(descriptors[i], file);
    record_name(thread, descriptors[i], file, file.out);
  }
}

void note_event(int descriptor, ObjectKind kind) {
  // No descriptor's own number has the top bit.
  entry_for(descriptor) = {event_file(1U << 31U | ++events_made, kind), descriptor + 1};
}

std::uint64_t note_closing(int descriptor) {
  const File file = remembered_of(descriptor);
  if (file.in == 0) return 0;
  // A vfork child shares this memory, but not the descriptors. Any other file's inode will tell whether it has changed.
  const bool is_event = file.kind == ObjectKind::event || file.kind == ObjectKind::signals;
  if (is_event && in_own_process()) entry_for(descriptor) = {};
  entry_for(descriptor).asked_ns = 0;
  return is_event ? 0 : file.out;
}

}  // namespace culprit::runtime
