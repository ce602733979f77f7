// Mutexes, read-write locks and spin locks.

#include <pthread.h>
#include <threads.h>

#include <algorithm>
#include <cerrno>

#include "runtime/calls.hpp"

namespace culprit::runtime {
namespace {

/// A hold this long at a folding site was pre-empted, and would swamp the estimate from a sample of holds.
constexpr std::int64_t longest_timed_hold_ns = 1'000'000;

/// How a family of lock functions reports its results.
struct Codes {
  int busy;
  int owner_died;

  [[nodiscard]] bool taken(int result) const { return result == 0 || result == owner_died; }
};

constexpr Codes posix{EBUSY, EOWNERDEAD};
constexpr Codes c11{thrd_busy, thrd_success};

void watch_release(Thread& thread, std::uint64_t lock, std::int64_t timed_from_ns) {
  const Bookkeeping guard(thread);
  if (thread.hold_count == thread.holds.size()) {  // The oldest was probably released by another thread.
    std::shift_left(thread.holds.begin(), thread.holds.end(), 1);
    --thread.hold_count;
  }
  thread.holds[thread.hold_count++] = {lock, timed_from_ns};
}

/// Records the taking of a lock. If a try has already taken it, `wait` only returns that result.
template <class Wait>
[[gnu::noinline]] int take_slowly(Thread& thread, const Origin& origin, Call call, Codes codes, bool sampled,
                                  Wait wait) {
  Budget& budget = budget_of(thread, origin.caller, call.target);
  if (sampled) {
    const Bookkeeping guard(thread);
    call.detail = charge_budget(thread, origin.caller, call.target, now());
    budget.skips = call.detail == Detail::folded ? sampling_stride - 1 : 0;
  } else {
    call.detail = Detail::folded;
  }
  const int result = observe(thread, origin, call, [&](Call& outcome) {
    const int code = wait();
    if (!codes.taken(code)) outcome.flags |= wire::failed;
    return code;
  });
  if (sampled && codes.taken(result) && thread.id == call.thread_id) {
    watch_release(thread, call.target, call.detail == Detail::alone ? 0 : now());
  }
  return result;
}

/// Whether this taking is one that looks at its site's budget.
inline bool is_sampled(Thread& thread, std::uint64_t caller, std::uint64_t lock) {
  Budget& budget = budget_of(thread, caller, lock);
  if (budget.skips == 0) return true;
  --budget.skips;
  return false;
}

/// Tries first, so that an uncontended lock at a folding site costs almost nothing.
template <class Try, class Wait, class Holder>
[[gnu::always_inline]] inline int take(const Origin& origin, Op op, std::uint64_t lock, Codes codes, Try attempt,
                                       Wait wait, Holder holder) {
  Thread* thread = recorder_for(wire::locks);
  if (thread == nullptr) return wait();
  const bool sampled = is_sampled(*thread, origin.caller, lock);
  const int first = attempt();
  if (first == codes.busy) {
    return take_slowly(*thread, Origin(origin), {op, lock, 0, wire::contended, holder()}, codes, sampled, wait);
  }
  if (!sampled || !codes.taken(first)) return first;
  return take_slowly(*thread, Origin(origin), {op, lock}, codes, true, [=] { return first; });
}

/// A timed form checks its deadline and clock even if the lock is free, so it cannot be tried first.
template <class Wait>
[[gnu::always_inline]] inline int take_by(const Origin& origin, Op op, std::uint64_t lock, Codes codes, Wait wait) {
  Thread* thread = recorder_for(wire::locks);
  if (thread == nullptr) return wait();
  return take_slowly(*thread, origin, {op, lock, 0, wire::contended}, codes, is_sampled(*thread, origin.caller, lock),
                     wait);
}

[[gnu::always_inline]] inline int tried(const Origin& origin, Op op, std::uint64_t lock, Codes codes, int result) {
  Thread* thread = codes.taken(result) ? recorder_for(wire::locks) : nullptr;
  if (thread == nullptr || !is_sampled(*thread, origin.caller, lock)) return result;
  return take_slowly(*thread, Origin(origin), {op, lock}, codes, true, [=] { return result; });
}

/// Decides how a release is recorded, and adds a timed hold to its fold.
Detail end_hold(Thread& thread, const Origin& origin, Call call) {
  const Bookkeeping guard(thread);
  Hold* const end = thread.holds.data() + thread.hold_count;
  Hold* const hold = std::find_if(thread.holds.data(), end, [&](const Hold& h) { return h.lock == call.target; });
  if (hold == end) return Detail::folded;
  const std::int64_t from_ns = hold->timed_from_ns;
  std::copy(hold + 1, end, hold);
  --thread.hold_count;
  if (from_ns == 0) return Detail::alone;
  call.begin_ns = now();
  const std::int64_t held_ns = call.begin_ns - from_ns - (now() - call.begin_ns);
  wire::CallRecord& sums = fold_for(thread, origin, call);
  sums.count += sampling_stride - 1;
  if (held_ns > 0 && held_ns < longest_timed_hold_ns) sums.held_ns += held_ns * sampling_stride;
  return Detail::folded;
}

template <class Unlock>
[[gnu::noinline]] int release_slowly(Thread& thread, const Origin& origin, std::uint64_t lock, bool awaited,
                                     Unlock unlock) {
  Call call{Op::unlock, lock, 0, awaited ? std::uint16_t{wire::contended} : std::uint16_t{0}};
  call.detail = end_hold(thread, origin, call);
  return observe(thread, origin, call, [&](Call& outcome) { return failed_unless_zero(outcome, unlock()); });
}

/// `awaited` is asked before unlocking: afterwards the waiter may be gone, and the lock's memory with it.
template <class Awaited, class Unlock>
[[gnu::always_inline]] inline int release(const Origin& origin, std::uint64_t lock, Awaited awaited, Unlock unlock) {
  Thread* thread = recorder_for(wire::locks);
  if (thread == nullptr) return unlock();
  bool watched = false;
  for (std::uint8_t i = 0; i < thread->hold_count; ++i) watched |= thread->holds[i].lock == lock;
  const bool contended = awaited();
  return watched || contended ? release_slowly(*thread, Origin(origin), lock, contended, unlock) : unlock();
}

// glibc's mutex says who holds it and whether anyone waits, even between processes.
std::uint32_t holder_of(const void* mutex) {
  return __atomic_load_n(&static_cast<const pthread_mutex_t*>(mutex)->__data.__owner, __ATOMIC_RELAXED);
}

bool is_awaited(const void* mutex) {
  const int word = __atomic_load_n(&static_cast<const pthread_mutex_t*>(mutex)->__data.__lock, __ATOMIC_RELAXED);
  return word == 2 || word < 0;
}

std::uint32_t writer_of(const pthread_rwlock_t* lock) {
  return __atomic_load_n(&lock->__data.__cur_writer, __ATOMIC_RELAXED);
}

std::uint32_t nobody(const volatile void* /*lock*/) { return 0; }

bool has_registered_waiters(const volatile void* lock) { return has_waiters(address_of(lock)); }

}  // namespace

#define WRAP_LOCK(name, try_name, Type, op, codes, holder)                                       \
  CULPRIT_WRAP(int, try_name, Type lock) {                                                       \
    return tried(CULPRIT_HERE, op, address_of(lock), codes, CULPRIT_REAL(try_name)(lock));       \
  }                                                                                              \
  CULPRIT_WRAP(int, name, Type lock) {                                                           \
    return take(                                                                                 \
        CULPRIT_HERE, op, address_of(lock), codes, [=] { return CULPRIT_REAL(try_name)(lock); }, \
        [=] { return CULPRIT_REAL(name)(lock); }, [=] { return holder(lock); });                 \
  }

#define WRAP_TIMED_LOCK(name, Type, op, codes)                                                                  \
  CULPRIT_WRAP(int, name, Type lock, const timespec* until) {                                                   \
    return take_by(CULPRIT_HERE, op, address_of(lock), codes, [=] { return CULPRIT_REAL(name)(lock, until); }); \
  }

#define WRAP_CLOCK_LOCK(name, Type, op)                                                                                \
  CULPRIT_WRAP(int, name, Type lock, clockid_t clock, const timespec* until) {                                         \
    return take_by(CULPRIT_HERE, op, address_of(lock), posix, [=] { return CULPRIT_REAL(name)(lock, clock, until); }); \
  }

#define WRAP_UNLOCK(name, Type, awaited)                                                                          \
  CULPRIT_WRAP(int, name, Type lock) {                                                                            \
    return release(                                                                                               \
        CULPRIT_HERE, address_of(lock), [=] { return awaited(lock); }, [=] { return CULPRIT_REAL(name)(lock); }); \
  }

WRAP_LOCK(pthread_mutex_lock, pthread_mutex_trylock, pthread_mutex_t*, Op::lock, posix, holder_of)
WRAP_TIMED_LOCK(pthread_mutex_timedlock, pthread_mutex_t*, Op::lock, posix)
WRAP_CLOCK_LOCK(pthread_mutex_clocklock, pthread_mutex_t*, Op::lock)
WRAP_UNLOCK(pthread_mutex_unlock, pthread_mutex_t*, is_awaited)

WRAP_LOCK(mtx_lock, mtx_trylock, mtx_t*, Op::lock, c11, holder_of)
WRAP_TIMED_LOCK(mtx_timedlock, mtx_t*, Op::lock, c11)
WRAP_UNLOCK(mtx_unlock, mtx_t*, is_awaited)

WRAP_LOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, pthread_rwlock_t*, Op::read_lock, posix, writer_of)
WRAP_LOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, pthread_rwlock_t*, Op::lock, posix, writer_of)
WRAP_TIMED_LOCK(pthread_rwlock_timedrdlock, pthread_rwlock_t*, Op::read_lock, posix)
WRAP_TIMED_LOCK(pthread_rwlock_timedwrlock, pthread_rwlock_t*, Op::lock, posix)
WRAP_CLOCK_LOCK(pthread_rwlock_clockrdlock, pthread_rwlock_t*, Op::read_lock)
WRAP_CLOCK_LOCK(pthread_rwlock_clockwrlock, pthread_rwlock_t*, Op::lock)
WRAP_UNLOCK(pthread_rwlock_unlock, pthread_rwlock_t*, has_registered_waiters)

WRAP_LOCK(pthread_spin_lock, pthread_spin_trylock, pthread_spinlock_t*, Op::spin_lock, posix, nobody)
WRAP_UNLOCK(pthread_spin_unlock, pthread_spinlock_t*, has_registered_waiters)

}  // namespace culprit::runtime
