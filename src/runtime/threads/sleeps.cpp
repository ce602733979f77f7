#include <ctime>

#include "runtime/plain_wrapper.hpp"
#include "runtime/transactions/attempts.hpp"

namespace culprit::runtime {

#define WRAP_PAUSE(op, result, name, parameters, arguments)                                                     \
  CULPRIT_WRAP(result, name, CULPRIT_UNPACK parameters) {                                                       \
    return transactions::pause(CULPRIT_HERE, op, [&] { return CULPRIT_REAL(name)(CULPRIT_UNPACK arguments); }); \
  }
#define WRAP_SLEEP(...) WRAP_PAUSE(Op::sleep, __VA_ARGS__)

WRAP_SLEEP(unsigned, sleep, (unsigned seconds), (seconds))
WRAP_SLEEP(int, usleep, (unsigned microseconds), (microseconds))
WRAP_SLEEP(int, nanosleep, (const timespec* time, timespec* left), (time, left))
WRAP_SLEEP(int, thrd_sleep, (const timespec* time, timespec* left), (time, left))
WRAP_SLEEP(int, clock_nanosleep, (clockid_t clock, int flags, const timespec* time, timespec* left),
           (clock, flags, time, left))

CULPRIT_WRAP(int, sched_yield) {
  // libomp yields while it waits for a lock, which cannot be muted: see on_acquire.
  if (this_thread != nullptr && this_thread->openmp.is_taking) return CULPRIT_REAL(sched_yield)();
  return transactions::pause(CULPRIT_HERE, Op::yield, [] { return CULPRIT_REAL(sched_yield)(); });
}

// It returns nothing, so its caller ignores the value.
WRAP_PAUSE(Op::yield, int, thrd_yield, (), ())

}  // namespace culprit::runtime
