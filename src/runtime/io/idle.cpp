// Calls that wait for the world outside: events on descriptors, and signals.

#include <cstddef>

#include "runtime/plain_wrapper.hpp"
#include "runtime/signals.hpp"

namespace culprit::runtime {

/// With nothing to watch, these are a way to sleep.
#define POLL_OP (count == 0 ? Op::sleep : Op::poll)
#define WRAP_POLL(...) CULPRIT_WRAP_PLAIN(wire::io, POLL_OP, 0, int, __VA_ARGS__)

/// For a call that unblocks or takes signals while it waits. A tick that is pending would end that wait.
#define WRAP_UNBLOCKING(family, op, name, parameters, arguments) \
  CULPRIT_WRAP(int, name, CULPRIT_UNPACK parameters) {           \
    return observe(family, CULPRIT_HERE, {op}, [&](Call&) {      \
      discard_pending_tick();                                    \
      return CULPRIT_REAL(name)(CULPRIT_UNPACK arguments);       \
    });                                                          \
  }
#define WRAP_MASKED_POLL(...) WRAP_UNBLOCKING(wire::io, POLL_OP, __VA_ARGS__)
#define WRAP_SIGNAL_WAIT(...) WRAP_UNBLOCKING(wire::sleeps, Op::signal_wait, __VA_ARGS__)

// clang-format off
WRAP_POLL(poll, (void* fds, size_t count, int timeout), (fds, count, timeout))
WRAP_POLL(__poll_chk, (void* fds, size_t count, int timeout, size_t room), (fds, count, timeout, room))
WRAP_POLL(select, (int count, void* in, void* out, void* other, void* timeout), (count, in, out, other, timeout))
WRAP_POLL(epoll_wait, (int fd, void* events, int count, int timeout), (fd, events, count, timeout))

WRAP_MASKED_POLL(ppoll, (void* fds, size_t count, const void* timeout, const void* mask), (fds, count, timeout, mask))
WRAP_MASKED_POLL(__ppoll_chk, (void* fds, size_t count, const void* timeout, const void* mask, size_t room),
                 (fds, count, timeout, mask, room))
WRAP_MASKED_POLL(pselect, (int count, void* in, void* out, void* other, const void* timeout, const void* mask),
                 (count, in, out, other, timeout, mask))
WRAP_MASKED_POLL(epoll_pwait, (int fd, void* events, int count, int timeout, const void* mask),
                 (fd, events, count, timeout, mask))
WRAP_MASKED_POLL(epoll_pwait2, (int fd, void* events, int count, const void* timeout, const void* mask),
                 (fd, events, count, timeout, mask))

WRAP_SIGNAL_WAIT(pause, (), ())
WRAP_SIGNAL_WAIT(sigsuspend, (const void* mask), (mask))
WRAP_SIGNAL_WAIT(sigwait, (const void* set, int* number), (set, number))
WRAP_SIGNAL_WAIT(sigwaitinfo, (const void* set, void* info), (set, info))
WRAP_SIGNAL_WAIT(sigtimedwait, (const void* set, void* info, const void* timeout), (set, info, timeout))
// clang-format on

}  // namespace culprit::runtime
