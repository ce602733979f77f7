#include <semaphore.h>

#include "runtime/calls.hpp"

namespace culprit::runtime {
namespace {

template <class Wait>
[[gnu::always_inline]] inline int take(const Origin& origin, sem_t* semaphore, std::uint16_t flags, Wait wait) {
  int tokens = 0;
  sem_getvalue(semaphore, &tokens);
  return observe_cheap(
      origin, Op::semaphore_wait, address_of(semaphore), tokens <= 0,
      [&](Call& call) { return failed_unless_zero(call, wait()); }, flags);
}

}  // namespace

CULPRIT_WRAP(int, sem_wait, sem_t* semaphore) {
  return take(CULPRIT_HERE, semaphore, 0, [=] { return CULPRIT_REAL(sem_wait)(semaphore); });
}

CULPRIT_WRAP(int, sem_timedwait, sem_t* semaphore, const timespec* until) {
  return take(CULPRIT_HERE, semaphore, wire::has_deadline,
              [=] { return CULPRIT_REAL(sem_timedwait)(semaphore, until); });
}

CULPRIT_WRAP(int, sem_clockwait, sem_t* semaphore, clockid_t clock, const timespec* until) {
  return take(CULPRIT_HERE, semaphore, wire::has_deadline,
              [=] { return CULPRIT_REAL(sem_clockwait)(semaphore, clock, until); });
}

CULPRIT_WRAP(int, sem_trywait, sem_t* semaphore) {
  const int result = CULPRIT_REAL(sem_trywait)(semaphore);
  if (result != 0) return result;
  return observe_cheap(CULPRIT_HERE, Op::semaphore_wait, address_of(semaphore), false, [](Call&) { return 0; });
}

CULPRIT_WRAP(int, sem_post, sem_t* semaphore) {
  const std::uint64_t object = address_of(semaphore);
  return observe_cheap(CULPRIT_HERE, Op::semaphore_post, object, has_waiters(object),
                       [=](Call& call) { return failed_unless_zero(call, CULPRIT_REAL(sem_post)(semaphore)); });
}

}  // namespace culprit::runtime
