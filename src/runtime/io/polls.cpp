// Calls that wait for events on descriptors, or for signals. Each notes what ended it, so that it can be linked to
// whoever wrote or sent that.

#include <sys/epoll.h>
#include <sys/poll.h>

#include <bit>
#include <cerrno>
#include <cstddef>

#include "runtime/plain_wrapper.hpp"
#include "runtime/signals.hpp"

namespace culprit::runtime {
namespace {

/// What epoll_ctl was told of a descriptor. Its events come back with the data alone.
struct Watched {
  std::uint64_t data;
  int epoll;
  int descriptor;
};
constinit std::array<Watched, 4096> watched{};
constexpr std::uint64_t most_likely_descriptor = 1U << 20U;

Watched& watched_with(int epoll, std::uint64_t data) {
  return watched[(data * 31 + static_cast<unsigned>(epoll)) * 0x9E3779B97F4A7C15 >> 52U];
}

/// Chooses, of the descriptors that a poll found ready, the one that ended its wait.
class Ready {
 public:
  Ready(Thread& thread, Call& call) : thread_(thread), call_(call) {}

  /// Poll and epoll have the same bits for `events`. False once it has seen enough.
  bool add(int descriptor, unsigned events) {
    // If more are ready than this, the poll has hardly waited.
    constexpr int most_seen = 4;
    const File file = call_.detail == Detail::alone ? identify_file(thread_, descriptor)
                                                    : recall_file(thread_, descriptor, call_.begin_ns);
    const bool has_input = (events & ~static_cast<unsigned>(POLLOUT)) != 0;
    const std::int64_t written_ns = has_input && file.in != 0 ? last_release(file.in, true).time_ns : 0;
    const bool is_earliest = written_ns > call_.begin_ns && written_ns < earliest_ns_;
    if (is_earliest) earliest_ns_ = written_ns;
    if (is_earliest || seen_ == 0) {
      wait_on(call_, file);
      call_.value = has_input ? 0 : 1;
      if (!has_input) call_.channel = 0;
      call_.flags = (events & (POLLHUP | POLLRDHUP)) != 0 ? wire::hung_up : 0;
    }
    return ++seen_ < most_seen;
  }

 private:
  Thread& thread_;
  Call& call_;
  int seen_ = 0;
  std::int64_t earliest_ns_ = INT64_MAX;
};

/// `list(ready)` adds the descriptors that are. With nothing to watch, a poll is a way to sleep.
template <class Poll, class List>
[[gnu::always_inline]] inline int poll_for(const Origin& origin, bool watches, Poll real, List list) {
  return observe(wire::io, origin, {watches ? Op::poll : Op::sleep, watches ? ~std::uint64_t{0} : 0}, [&](Call& call) {
    const int result = real();
    Thread* thread = watches && call.thread_id != 0 ? recorder_for(wire::io) : nullptr;
    if (thread == nullptr) return result;
    const Bookkeeping guard(*thread);
    Ready ready(*thread, call);
    if (result > 0) {
      list(ready, result);
    } else if (result < 0 && errno == EINTR) {
      ready.add(own_signals, POLLIN);
    } else {
      call.flags |= wire::failed;
    }
    return result;
  });
}

auto in_array(const pollfd* all, std::size_t count) {
  return [=](Ready& ready, int left) {
    for (std::size_t i = 0; i < count && left > 0; ++i) {
      if (all[i].revents != 0 && (--left, !ready.add(all[i].fd, all[i].revents))) return;
    }
  };
}

auto in_sets(int count, const std::uint64_t* in, const std::uint64_t* out) {
  return [=](Ready& ready, int /*left*/) {
    for (const auto& [set, events] : {std::pair(in, POLLIN), std::pair(out, POLLOUT)}) {
      // A program may give a count far beyond its sets, which the kernel cuts to the descriptors that are open.
      for (int word = 0; set != nullptr && word * 64 < std::min(count, FD_SETSIZE); ++word) {
        for (std::uint64_t bits = set[word]; bits != 0; bits &= bits - 1) {
          if (!ready.add(word * 64 + std::countr_zero(bits), events)) return;
        }
      }
    }
  };
}

auto in_events(int epoll, const epoll_event* all) {
  return [=](Ready& ready, int count) {
    for (int i = 0; i < count; ++i) {
      const Watched known = watched_with(epoll, all[i].data.u64);
      const bool is_known = known.epoll == epoll && known.data == all[i].data.u64;
      // One that was added through io_uring, as libuv does, is unknown. Most programs make the descriptor its data.
      const int unknown = all[i].data.u64 <= most_likely_descriptor ? all[i].data.fd : epoll;
      if (!ready.add(is_known ? known.descriptor : unknown, all[i].events)) return;
    }
  };
}

}  // namespace

/// A call that `unblocks` signals while it waits would be ended by a tick that is pending.
#define WRAP_POLL(unblocks, list, name, parameters, arguments) \
  CULPRIT_WRAP(int, name, CULPRIT_UNPACK parameters) {         \
    const auto real = [&] {                                    \
      if (unblocks) discard_pending_tick();                    \
      return CULPRIT_REAL(name)(CULPRIT_UNPACK arguments);     \
    };                                                         \
    return poll_for(CULPRIT_HERE, count != 0, real, list);     \
  }
#define WRAP_SIGNAL_WAIT(name, parameters, arguments)                             \
  CULPRIT_WRAP(int, name, CULPRIT_UNPACK parameters) {                            \
    const Call waiting{Op::signal_wait, static_cast<std::uint64_t>(own_signals)}; \
    return observe(wire::sleeps, CULPRIT_HERE, waiting, [&](Call& call) {         \
      discard_pending_tick();                                                     \
      const int result = CULPRIT_REAL(name)(CULPRIT_UNPACK arguments);            \
      if (result < 0 && errno == EAGAIN) call.flags |= wire::failed;              \
      return result;                                                              \
    });                                                                           \
  }

// clang-format off
WRAP_POLL(false, in_array(fds, count), poll, (pollfd* fds, size_t count, int timeout), (fds, count, timeout))
WRAP_POLL(false, in_array(fds, count), __poll_chk, (pollfd* fds, size_t count, int timeout, size_t room),
          (fds, count, timeout, room))
WRAP_POLL(true, in_array(fds, count), ppoll, (pollfd* fds, size_t count, const void* timeout, const void* mask),
          (fds, count, timeout, mask))
WRAP_POLL(true, in_array(fds, count), __ppoll_chk,
          (pollfd* fds, size_t count, const void* timeout, const void* mask, size_t room),
          (fds, count, timeout, mask, room))
WRAP_POLL(false, in_sets(count, in, out), select,
          (int count, std::uint64_t* in, std::uint64_t* out, void* other, void* timeout),
          (count, in, out, other, timeout))
WRAP_POLL(true, in_sets(count, in, out), pselect,
          (int count, std::uint64_t* in, std::uint64_t* out, void* other, const void* timeout, const void* mask),
          (count, in, out, other, timeout, mask))
WRAP_POLL(false, in_events(fd, events), epoll_wait, (int fd, epoll_event* events, int count, int timeout),
          (fd, events, count, timeout))
WRAP_POLL(true, in_events(fd, events), epoll_pwait,
          (int fd, epoll_event* events, int count, int timeout, const void* mask), (fd, events, count, timeout, mask))
WRAP_POLL(true, in_events(fd, events), epoll_pwait2,
          (int fd, epoll_event* events, int count, const void* timeout, const void* mask),
          (fd, events, count, timeout, mask))

WRAP_SIGNAL_WAIT(pause, (), ())
WRAP_SIGNAL_WAIT(sigsuspend, (const void* mask), (mask))
WRAP_SIGNAL_WAIT(sigwait, (const void* set, int* number), (set, number))
WRAP_SIGNAL_WAIT(sigwaitinfo, (const void* set, void* info), (set, info))
WRAP_SIGNAL_WAIT(sigtimedwait, (const void* set, void* info, const void* timeout), (set, info, timeout))
// clang-format on

CULPRIT_WRAP(int, epoll_ctl, int fd, int change, int descriptor, epoll_event* event) {
  const int result = CULPRIT_REAL(epoll_ctl)(fd, change, descriptor, event);
  if (result == 0 && change != EPOLL_CTL_DEL) watched_with(fd, event->data.u64) = {event->data.u64, fd, descriptor};
  return result;
}

}  // namespace culprit::runtime
