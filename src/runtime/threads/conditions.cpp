#include <pthread.h>
#include <threads.h>

#include "runtime/calls.hpp"

namespace culprit::runtime {
namespace {

template <class Wait>
[[gnu::always_inline]] inline int wait_on(const Origin& origin, const void* condition, const void* mutex,
                                          std::uint16_t flags, Wait wait) {
  if (Thread* thread = recorder_for(wire::handoffs)) {
    // The wait releases the mutex unseen, so a timed hold would include it. Backdating the hold discards it.
    for (Hold& hold : thread->holds) {
      if (hold.lock == address_of(mutex) && hold.timed_from_ns != 0) hold.timed_from_ns = 1;
    }
  }
  return observe(wire::handoffs, origin, {Op::condition_wait, address_of(condition), address_of(mutex), flags},
                 [&](Call& call) { return failed_unless_zero(call, wait()); });
}

template <class Wake>
[[gnu::always_inline]] inline int wake(const Origin& origin, Op op, const void* condition, Wake real) {
  const std::uint64_t object = address_of(condition);
  return observe_cheap(origin, op, object, has_waiters(object), [&](Call&) { return real(); });
}

}  // namespace

/// glibc has two incompatible sets of these. A stack shows a symbol without its ".part." and what follows.
#define WRAP_CONDITION(set, verb, ...) \
  CULPRIT_WRAP_FROM(set, int, set##_##verb, "pthread_cond_" #verb, "pthread_cond_" #verb ".part." #set, __VA_ARGS__)
#define WRAP_CONDITIONS(set)                                                                                       \
  WRAP_CONDITION(set, wait, void* condition, void* mutex) {                                                        \
    return wait_on(CULPRIT_HERE, condition, mutex, 0, [=] { return CULPRIT_REAL(set##_wait)(condition, mutex); }); \
  }                                                                                                                \
  WRAP_CONDITION(set, timedwait, void* condition, void* mutex, const timespec* until) {                            \
    return wait_on(CULPRIT_HERE, condition, mutex, wire::has_deadline,                                             \
                   [=] { return CULPRIT_REAL(set##_timedwait)(condition, mutex, until); });                        \
  }                                                                                                                \
  WRAP_CONDITION(set, signal, void* condition) {                                                                   \
    return wake(CULPRIT_HERE, Op::signal, condition, [=] { return CULPRIT_REAL(set##_signal)(condition); });       \
  }                                                                                                                \
  WRAP_CONDITION(set, broadcast, void* condition) {                                                                \
    return wake(CULPRIT_HERE, Op::broadcast, condition, [=] { return CULPRIT_REAL(set##_broadcast)(condition); }); \
  }

WRAP_CONDITIONS(glibc)
WRAP_CONDITIONS(glibc_old)

CULPRIT_WRAP(int, pthread_cond_clockwait, void* condition, void* mutex, clockid_t clock, const timespec* until) {
  return wait_on(CULPRIT_HERE, condition, mutex, wire::has_deadline,
                 [=] { return CULPRIT_REAL(pthread_cond_clockwait)(condition, mutex, clock, until); });
}

CULPRIT_WRAP(int, cnd_wait, cnd_t* condition, mtx_t* mutex) {
  return wait_on(CULPRIT_HERE, condition, mutex, 0, [=] { return CULPRIT_REAL(cnd_wait)(condition, mutex); });
}

CULPRIT_WRAP(int, cnd_timedwait, cnd_t* condition, mtx_t* mutex, const timespec* until) {
  return wait_on(CULPRIT_HERE, condition, mutex, wire::has_deadline,
                 [=] { return CULPRIT_REAL(cnd_timedwait)(condition, mutex, until); });
}

CULPRIT_WRAP(int, cnd_signal, cnd_t* condition) {
  return wake(CULPRIT_HERE, Op::signal, condition, [=] { return CULPRIT_REAL(cnd_signal)(condition); });
}

CULPRIT_WRAP(int, cnd_broadcast, cnd_t* condition) {
  return wake(CULPRIT_HERE, Op::broadcast, condition, [=] { return CULPRIT_REAL(cnd_broadcast)(condition); });
}

}  // namespace culprit::runtime
