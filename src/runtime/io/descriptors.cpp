// Wrappers for I/O: on descriptors (here), through buffered streams (streams.cpp), making and ending channels
// (channels.cpp), and waiting for events or signals (polls.cpp).
//
// Calls on descriptors that may block. The forms ending in _chk and _2 are what fortified builds call.

#include <sys/types.h>

#include <cstddef>

#include "runtime/files.hpp"
#include "runtime/languages/managed.hpp"
#include "runtime/plain_wrapper.hpp"

namespace culprit::runtime {

namespace {

/// Notes the outcome of a read or a write, and returns it.
ssize_t moved(Call& call, ssize_t bytes) {
  if (bytes > 0) call.value = bytes;
  if (bytes < 0) call.flags |= wire::failed;
  if (bytes == 0 && call.channel != 0) call.flags |= wire::hung_up;
  return bytes;
}

}  // namespace

#define WRAP_TRANSFER(op, name, parameters, arguments)                                                     \
  CULPRIT_WRAP(ssize_t, name, CULPRIT_UNPACK parameters) {                                                 \
    return observe(wire::io, CULPRIT_HERE, {op, static_cast<std::uint64_t>(fd)},                           \
                   [&](Call& call) { return moved(call, CULPRIT_REAL(name)(CULPRIT_UNPACK arguments)); }); \
  }
#define WRAP_READ(...) WRAP_TRANSFER(Op::read, __VA_ARGS__)
#define WRAP_WRITE(...) WRAP_TRANSFER(Op::write, __VA_ARGS__)
#define WRAP_OTHER(target, ...) CULPRIT_WRAP_PLAIN(wire::io, Op::other_io, target, int, __VA_ARGS__)

// clang-format off
WRAP_READ(read, (int fd, void* data, size_t size), (fd, data, size))
WRAP_READ(__read_chk, (int fd, void* data, size_t size, size_t room), (fd, data, size, room))
WRAP_READ(pread, (int fd, void* data, size_t size, off_t at), (fd, data, size, at))
WRAP_READ(pread64, (int fd, void* data, size_t size, off_t at), (fd, data, size, at))
WRAP_READ(__pread_chk, (int fd, void* data, size_t size, off_t at, size_t room), (fd, data, size, at, room))
WRAP_READ(__pread64_chk, (int fd, void* data, size_t size, off_t at, size_t room), (fd, data, size, at, room))
WRAP_READ(readv, (int fd, const void* parts, int count), (fd, parts, count))
WRAP_READ(preadv, (int fd, const void* parts, int count, off_t at), (fd, parts, count, at))
WRAP_READ(preadv64, (int fd, const void* parts, int count, off_t at), (fd, parts, count, at))
WRAP_READ(recv, (int fd, void* data, size_t size, int flags), (fd, data, size, flags))
WRAP_READ(__recv_chk, (int fd, void* data, size_t size, size_t room, int flags), (fd, data, size, room, flags))
WRAP_READ(recvfrom, (int fd, void* data, size_t size, int flags, void* from, void* from_size),
          (fd, data, size, flags, from, from_size))
WRAP_READ(__recvfrom_chk, (int fd, void* data, size_t size, size_t room, int flags, void* from, void* from_size),
          (fd, data, size, room, flags, from, from_size))
WRAP_READ(recvmsg, (int fd, void* message, int flags), (fd, message, flags))

WRAP_WRITE(write, (int fd, const void* data, size_t size), (fd, data, size))
WRAP_WRITE(pwrite, (int fd, const void* data, size_t size, off_t at), (fd, data, size, at))
WRAP_WRITE(pwrite64, (int fd, const void* data, size_t size, off_t at), (fd, data, size, at))
WRAP_WRITE(writev, (int fd, const void* parts, int count), (fd, parts, count))
WRAP_WRITE(pwritev, (int fd, const void* parts, int count, off_t at), (fd, parts, count, at))
WRAP_WRITE(pwritev64, (int fd, const void* parts, int count, off_t at), (fd, parts, count, at))
WRAP_WRITE(send, (int fd, const void* data, size_t size, int flags), (fd, data, size, flags))
WRAP_WRITE(sendto, (int fd, const void* data, size_t size, int flags, const void* to, unsigned to_size),
           (fd, data, size, flags, to, to_size))
WRAP_WRITE(sendmsg, (int fd, const void* message, int flags), (fd, message, flags))
WRAP_WRITE(sendfile, (int fd, int from, off_t* at, size_t size), (fd, from, at, size))
WRAP_WRITE(sendfile64, (int fd, int from, off_t* at, size_t size), (fd, from, at, size))
WRAP_WRITE(copy_file_range, (int from, off_t* from_at, int fd, off_t* at, size_t size, unsigned flags),
           (from, from_at, fd, at, size, flags))

WRAP_OTHER(fd, fsync, (int fd), (fd))
WRAP_OTHER(fd, fdatasync, (int fd), (fd))
WRAP_OTHER(fd, syncfs, (int fd), (fd))
WRAP_OTHER(fd, sync_file_range, (int fd, off_t at, off_t size, unsigned flags), (fd, at, size, flags))
WRAP_OTHER(-1, msync, (void* data, size_t size, int flags), (data, size, flags))
WRAP_OTHER(-1, getaddrinfo, (const char* host, const char* service, const void* hints, void* found),
           (host, service, hints, found))
// clang-format on

/// For calls that are about the descriptor that they return. The mode of open() is variadic, but the calling convention
/// passes it as it does to these.
#define WRAP_OPENING(name, parameters, arguments)                                               \
  CULPRIT_WRAP(int, name, CULPRIT_UNPACK parameters) {                                          \
    return observe(wire::io, CULPRIT_HERE, {Op::other_io, ~std::uint64_t{0}}, [&](Call& call) { \
      const int opened = CULPRIT_REAL(name)(CULPRIT_UNPACK arguments);                          \
      if (call.detail == Detail::alone) call.target = opened;                                   \
      return opened;                                                                            \
    });                                                                                         \
  }

// clang-format off
WRAP_OPENING(open, (const char* path, int flags, mode_t mode), (languages::diverted(path), flags, mode))
WRAP_OPENING(open64, (const char* path, int flags, mode_t mode), (languages::diverted(path), flags, mode))
WRAP_OPENING(__open_2, (const char* path, int flags), (path, flags))
WRAP_OPENING(__open64_2, (const char* path, int flags), (path, flags))
WRAP_OPENING(openat, (int in, const char* path, int flags, mode_t mode), (in, path, flags, mode))
WRAP_OPENING(openat64, (int in, const char* path, int flags, mode_t mode), (in, path, flags, mode))
// clang-format on

}  // namespace culprit::runtime
