// Wrappers for threads and what they synchronise with, a file for each kind. Start with this one, which has mutexes,
// read-write locks and spin locks. holds.hpp says which of their takings are recorded.

#include <pthread.h>
#include <threads.h>

#include <cerrno>

#include "runtime/threads/holds.hpp"
#include "runtime/transactions/attempts.hpp"

namespace culprit::runtime {
namespace {

/// How a family of lock functions behaves.
struct Codes {
  int busy;
  int owner_died;
  bool is_mutex;

  [[nodiscard]] bool taken(int result) const { return result == 0 || result == owner_died; }
};

constexpr Codes posix_mutex{EBUSY, EOWNERDEAD, true};
constexpr Codes c11_mutex{thrd_busy, thrd_success, true};
constexpr Codes posix{EBUSY, 0, false};

/// Records the taking of a lock. If a try has already taken it, `wait` only returns that result.
template <class Wait>
[[gnu::noinline]] int take_slowly(Thread& thread, const Origin& origin, Call call, Codes codes, bool sampled,
                                  Wait wait) {
  call.is_mutex = codes.is_mutex;
  sampled = plan_taking(thread, origin, call, sampled);
  const int result = observe(thread, origin, call, [&](Call& outcome) {
    const int code = wait();
    if (!codes.taken(code)) outcome.flags |= wire::failed;
    return code;
  });
  if (sampled && codes.taken(result) && thread.id == call.thread_id) watch_release(thread, origin, call);
  return result;
}

/// All of a taking but its fast path. A wrapper tail-calls it. `was_busy` says that the fast path has tried already.
template <const Codes& codes, Op op, class Try, class Wait, class Holder>
[[gnu::noinline]] int take(std::uint64_t wrapper, bool was_busy, std::uint64_t lock, Try attempt, Wait wait,
                           Holder holder) {
  const Origin origin = origin_of(wrapper, __builtin_frame_address(0));
  Thread* thread = recorder_for(wire::locks);
  if (thread == nullptr) return wait();
  const int first = was_busy ? codes.busy : attempt();
  if (first == codes.busy)
    return take_slowly(*thread, origin, {op, lock, 0, wire::contended, holder()}, codes, !was_busy, wait);
  return codes.taken(first) ? take_slowly(*thread, origin, {op, lock}, codes, true, [=] { return first; }) : first;
}

/// A timed form checks its deadline and clock even if the lock is free, so it cannot be tried first.
template <class Wait>
[[gnu::always_inline]] inline int take_by(const Origin& origin, Op op, std::uint64_t lock, Codes codes, Wait wait) {
  Thread* thread = recorder_for(wire::locks);
  if (thread == nullptr) return wait();
  return take_slowly(*thread, origin, {op, lock, 0, wire::contended | wire::has_deadline}, codes,
                     is_sampled(*thread, origin.caller, lock), wait);
}

[[gnu::noinline]] void note_refusal(Thread& thread, const Origin& origin, std::uint64_t lock, std::uint32_t holder) {
  const std::int64_t now_ns = quick_now(thread);
  note_contention(budget_of(thread, origin.caller, lock));
  transactions::lose(thread, origin, {wire::System::try_lock, lock, now_ns, now_ns, {1, 0}, 0, holder});
}

template <class Holder>
[[gnu::always_inline]] inline int tried(const Origin& origin, Op op, std::uint64_t lock, Codes codes, int result,
                                        Holder holder) {
  Thread* thread = codes.taken(result) || result == codes.busy ? recorder_for(wire::locks) : nullptr;
  if (thread != nullptr && result == codes.busy && (runtime.families & wire::transactions) != 0)
    note_refusal(*thread, Origin(origin), lock, holder());
  if (thread == nullptr || result == codes.busy) return result;
  if (thread->transactions.run.op != Op::none && thread->transactions.run.object == lock)
    transactions::succeed(*thread);
  if (!is_sampled(*thread, origin.caller, lock)) return result;
  return take_slowly(*thread, Origin(origin), {op, lock}, codes, true, [=] { return result; });
}

/// A wrapper tail-calls it. `awaited` is asked before unlocking: afterwards the lock's memory may be gone.
template <const Codes& codes, class Awaited, class Unlock>
[[gnu::noinline]] int release(std::uint64_t wrapper, std::uint64_t lock, Awaited awaited, Unlock unlock) {
  const Origin origin = origin_of(wrapper, __builtin_frame_address(0));
  Thread* thread = recorder_for(wire::locks);
  if (thread == nullptr) return unlock();
  const bool contended = awaited();
  // A thread that keeps retaking the lock may never wait for it.
  if (const Hold* hold = contended ? hold_of(*thread, lock) : nullptr) note_contention(*hold->budget);
  if (!contended && hold_of(*thread, lock) == nullptr) return unlock();
  Call call{Op::unlock, lock, 0, contended ? std::uint16_t{wire::contended} : std::uint16_t{0}};
  call.is_mutex = codes.is_mutex;
  call.detail = end_hold(*thread, origin, call);
  return observe(*thread, origin, call, [&](Call& outcome) { return failed_unless_zero(outcome, unlock()); });
}

// glibc's mutex says who holds it and whether anyone waits, even between processes.
std::uint32_t holder_of(const void* mutex) {
  return __atomic_load_n(&static_cast<const pthread_mutex_t*>(mutex)->__data.__owner, __ATOMIC_RELAXED);
}

bool is_awaited(const void* mutex) {
  const int word = __atomic_load_n(&static_cast<const pthread_mutex_t*>(mutex)->__data.__lock, __ATOMIC_RELAXED);
  return word == 2 || word < 0;
}

template <class Lock>
int try_first(Lock* lock, int (*attempt)(Lock*), int (* /*take*/)(Lock*)) {
  return attempt(lock);
}

/// glibc's try leaves a robust mutex locked for ever when it reports that it cannot be recovered.
int try_first(pthread_mutex_t* mutex, int (*attempt)(pthread_mutex_t*), int (*take)(pthread_mutex_t*)) {
  constexpr int robust = 16;
  if ((mutex->__data.__kind & robust) == 0) [[likely]]
    return attempt(mutex);
  if (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 0) return EBUSY;
  return take(mutex);
}

std::uint32_t writer_of(const pthread_rwlock_t* lock) {
  return __atomic_load_n(&lock->__data.__cur_writer, __ATOMIC_RELAXED);
}

std::uint32_t nobody(const volatile void* /*lock*/) { return 0; }

bool has_registered_waiters(const volatile void* lock) { return has_waiters(address_of(lock)); }

}  // namespace

// Trying first makes an uncontended lock at a folding site cost almost nothing.
#define WRAP_LOCK(name, try_name, Type, op, codes, holder)                                                     \
  CULPRIT_WRAP(int, try_name, Type lock) {                                                                     \
    return tried(CULPRIT_HERE, op, address_of(lock), codes, CULPRIT_REAL(try_name)(lock),                      \
                 [=] { return holder(lock); });                                                                \
  }                                                                                                            \
  CULPRIT_WRAP(int, name, Type lock) {                                                                         \
    const auto attempt = [=] { return try_first(lock, CULPRIT_REAL(try_name), CULPRIT_REAL(name)); };          \
    const bool is_fast = this_thread != nullptr &&                                                             \
                         !is_sampled(*this_thread, address_of(__builtin_return_address(0)), address_of(lock)); \
    if (is_fast) {                                                                                             \
      if (const int result = attempt(); result != (codes).busy) return result;                                 \
    }                                                                                                          \
    return take<codes, op>(                                                                                    \
        here(), is_fast, address_of(lock), attempt, [=] { return CULPRIT_REAL(name)(lock); },                  \
        [=] { return holder(lock); });                                                                         \
  }

#define WRAP_TIMED_LOCK(name, Type, op, codes)                                                                  \
  CULPRIT_WRAP(int, name, Type lock, const timespec* until) {                                                   \
    return take_by(CULPRIT_HERE, op, address_of(lock), codes, [=] { return CULPRIT_REAL(name)(lock, until); }); \
  }

#define WRAP_CLOCK_LOCK(name, Type, op, codes)                                                                         \
  CULPRIT_WRAP(int, name, Type lock, clockid_t clock, const timespec* until) {                                         \
    return take_by(CULPRIT_HERE, op, address_of(lock), codes, [=] { return CULPRIT_REAL(name)(lock, clock, until); }); \
  }

#define WRAP_UNLOCK(name, Type, codes, awaited)                                             \
  CULPRIT_WRAP(int, name, Type lock) {                                                      \
    const auto unlock = [=] { return CULPRIT_REAL(name)(lock); };                           \
    if (!needs_a_look(this_thread, address_of(lock))) return unlock();                      \
    return release<codes>(here(), address_of(lock), [=] { return awaited(lock); }, unlock); \
  }

WRAP_LOCK(pthread_mutex_lock, pthread_mutex_trylock, pthread_mutex_t*, Op::lock, posix_mutex, holder_of)
WRAP_TIMED_LOCK(pthread_mutex_timedlock, pthread_mutex_t*, Op::lock, posix_mutex)
WRAP_CLOCK_LOCK(pthread_mutex_clocklock, pthread_mutex_t*, Op::lock, posix_mutex)
WRAP_UNLOCK(pthread_mutex_unlock, pthread_mutex_t*, posix_mutex, is_awaited)

WRAP_LOCK(mtx_lock, mtx_trylock, mtx_t*, Op::lock, c11_mutex, holder_of)
WRAP_TIMED_LOCK(mtx_timedlock, mtx_t*, Op::lock, c11_mutex)
WRAP_UNLOCK(mtx_unlock, mtx_t*, c11_mutex, is_awaited)

WRAP_LOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, pthread_rwlock_t*, Op::read_lock, posix, writer_of)
WRAP_LOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, pthread_rwlock_t*, Op::lock, posix, writer_of)
WRAP_TIMED_LOCK(pthread_rwlock_timedrdlock, pthread_rwlock_t*, Op::read_lock, posix)
WRAP_TIMED_LOCK(pthread_rwlock_timedwrlock, pthread_rwlock_t*, Op::lock, posix)
WRAP_CLOCK_LOCK(pthread_rwlock_clockrdlock, pthread_rwlock_t*, Op::read_lock, posix)
WRAP_CLOCK_LOCK(pthread_rwlock_clockwrlock, pthread_rwlock_t*, Op::lock, posix)
WRAP_UNLOCK(pthread_rwlock_unlock, pthread_rwlock_t*, posix, has_registered_waiters)

WRAP_LOCK(pthread_spin_lock, pthread_spin_trylock, pthread_spinlock_t*, Op::spin_lock, posix, nobody)
WRAP_UNLOCK(pthread_spin_unlock, pthread_spinlock_t*, posix, has_registered_waiters)

}  // namespace culprit::runtime
