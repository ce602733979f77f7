/* A barrier whose last member always wakes all, although the other mostly yields, and only now and then sleeps. */

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static atomic_int arrivals, generation;

SEPARATE static void meet(int step, int is_last) {
  if (is_last) {
    while (arrivals <= step) sched_yield();
    ++generation;
    syscall(SYS_futex, &generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
    return;
  }
  ++arrivals;
  while (generation == step) {
    if (step % 8 == 0) syscall(SYS_futex, &generation, FUTEX_WAIT_PRIVATE, step, NULL, NULL, 0);
    sched_yield();
  }
}

static void* run(void* argument) {
  for (int step = 0; step < 48; ++step) {
    COMPUTE(number_of(argument) == 0 ? 4000 : 3500);
    meet(step, number_of(argument) == 0);
  }
  return NULL;
}

int main(void) { run_team(2, run); }
