// The calls that make and end channels, and those that write to one by other means than a write.

#include <sys/types.h>

#include <cerrno>

#include "runtime/io/addresses.hpp"
#include "runtime/plain_wrapper.hpp"
#include "runtime/transactions/attempts.hpp"

namespace culprit::runtime {
namespace {

using wire::ObjectKind;

/// Calls `note(thread)` as a part of our bookkeeping, if I/O is being recorded.
template <class Note>
void take_note(Note note) {
  if (Thread* thread = recorder_for(wire::io)) {
    const Bookkeeping guard(*thread);
    note(*thread);
  }
}

template <class Accept>
[[gnu::always_inline]] inline int accept_from(const Origin& origin, int listener, Accept real) {
  return observe(wire::io, origin, {Op::accept, static_cast<std::uint64_t>(listener)}, [&](Call& call) {
    const int accepted = real();
    if (accepted < 0) call.flags |= wire::failed;
    if (accepted >= 0) take_note([&](Thread& thread) { note_connection(thread, accepted, ObjectKind::accepted); });
    return accepted;
  });
}

/// With a process of 0 or less, it goes to a group.
template <class Send>
[[gnu::always_inline]] inline int send_signal(const Origin& origin, pid_t process, int number, Send real) {
  if (process <= 0 || number == 0) return real();
  const Call call{.op = Op::signal_send, .target = ~std::uint64_t{0}, .object = signals_of(process)};
  return observe(wire::io, origin, call, [&](Call& sending) {
    take_note([&](const Thread& thread) { announce(thread, sending.object, true, sending.begin_ns); });
    return real();
  });
}

pid_t own_process() { return runtime.process != nullptr ? static_cast<pid_t>(runtime.process->id) : 0; }

/// A reader that finds the end of its input then knows whom it waited for.
void announce_end(std::uint64_t channel) {
  if (channel != 0) take_note([&](const Thread& thread) { announce(thread, channel, true, now()); });
}

}  // namespace

CULPRIT_WRAP(int, accept, int fd, void* from, void* from_size) {
  return accept_from(CULPRIT_HERE, fd, [=] { return CULPRIT_REAL(accept)(fd, from, from_size); });
}

CULPRIT_WRAP(int, accept4, int fd, void* from, void* from_size, int flags) {
  return accept_from(CULPRIT_HERE, fd, [=] { return CULPRIT_REAL(accept4)(fd, from, from_size, flags); });
}

CULPRIT_WRAP(int, connect, int fd, const void* to, unsigned to_size) {
  return observe(wire::io, CULPRIT_HERE, {Op::connect, ~std::uint64_t{0}}, [&](Call& call) {
    const int result = CULPRIT_REAL(connect)(fd, to, to_size);
    if (result != 0 && errno != EINPROGRESS) return failed_unless_zero(call, result);
    // Only now is the address known to be readable. A server that has woken already goes by this call's record.
    take_note([&](Thread& thread) {
      announce(thread, call.value = listener_at(to, to_size), true, call.begin_ns);
      note_connection(thread, fd, ObjectKind::connected);
      call.object = recall_file(thread, fd, call.begin_ns).identity;
    });
    return result;
  });
}

CULPRIT_WRAP(int, socketpair, int domain, int type, int protocol, int* ends) {
  const int result = CULPRIT_REAL(socketpair)(domain, type, protocol, ends);
  if (result == 0) take_note([&](Thread& thread) { note_socket_pair(thread, ends[0], ends[1]); });
  return result;
}

CULPRIT_WRAP(int, eventfd, unsigned count, int flags) {
  const int made = CULPRIT_REAL(eventfd)(count, flags);
  if (made >= 0) take_note([&](Thread& /*thread*/) { note_event(made, ObjectKind::event); });
  return made;
}

// libc's own read and write do not come through our wrappers.
// clang-format off
CULPRIT_WRAP_PLAIN(wire::io, Op::read, fd, int, eventfd_read, (int fd, void* count), (fd, count))
CULPRIT_WRAP_PLAIN(wire::io, Op::write, fd, int, eventfd_write, (int fd, std::uint64_t count), (fd, count))
// clang-format on

CULPRIT_WRAP(int, close, int fd) {
  transactions::release_file_lock(CULPRIT_HERE, fd);
  announce_end(note_closing(fd));
  return CULPRIT_REAL(close)(fd);
}

CULPRIT_WRAP(int, shutdown, int fd, int how) {
  if (how != SHUT_RD) announce_end(note_closing(fd));
  return CULPRIT_REAL(shutdown)(fd, how);
}

CULPRIT_WRAP(int, kill, pid_t process, int number) {
  return send_signal(CULPRIT_HERE, process, number, [=] { return CULPRIT_REAL(kill)(process, number); });
}

CULPRIT_WRAP(int, sigqueue, pid_t process, int number, void* value) {
  return send_signal(CULPRIT_HERE, process, number, [=] { return CULPRIT_REAL(sigqueue)(process, number, value); });
}

CULPRIT_WRAP(int, pthread_kill, pthread_t thread, int number) {
  return send_signal(CULPRIT_HERE, own_process(), number, [=] { return CULPRIT_REAL(pthread_kill)(thread, number); });
}

}  // namespace culprit::runtime
