/* Two threads that wait for each other without any library, in the way that argv[1] names. At the barrier, one has
 * extra work, in extra_work. Under the locks, both have work in held_work. With "apart", each has its own lock. */
#include <linux/futex.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

#include "team.h"
#include "work.h"

static atomic_int word, serving;
static const char* way;

SEPARATE static void common_work(void) { COMPUTE(1000); }
SEPARATE static void extra_work(void) { COMPUTE(4000); }
SEPARATE static void held_work(void) { COMPUTE(3500); }

SEPARATE static void cross_barrier(int step) {
  atomic_fetch_add(&word, 1);
  while (atomic_load(&word) < 2 * (step + 1)) __builtin_ia32_pause();
}

SEPARATE static void take_ticket(void) {
  const int ticket = atomic_fetch_add(&word, 1);
  while (atomic_load(&serving) != ticket) __builtin_ia32_pause();
}

SEPARATE static void test_and_set(void) {
  while (atomic_exchange(&word, 1) != 0) continue;
}

SEPARATE static void test_then_set(void) {
  while (atomic_exchange(&word, 1) != 0) {
    while (atomic_load(&word) != 0) __builtin_ia32_pause();
  }
}

static void inline_futex(long operation, long value) {
  long result = SYS_futex;
  __asm__ volatile("xor %%r10d, %%r10d; syscall"
                   : "+a"(result)
                   : "D"(&word), "S"(operation), "d"(value)
                   : "rcx", "r10", "r11", "memory");
}

SEPARATE static void sleep_for_lock(void) {
  while (atomic_exchange(&word, 2) != 0) inline_futex(FUTEX_WAIT_PRIVATE, 2);
}

static int is(const char* name) { return strcmp(way, name) == 0; }

SEPARATE static void use_own_lock(atomic_int* own) {
  while (atomic_exchange(own, 1) != 0) continue;
  atomic_store_explicit(own, 0, memory_order_release);
}

static void* work_apart(void* argument) {
  atomic_int own = 0;
  for (int step = 0; step < 300; ++step) {
    common_work();
    for (int turn = 0; turn < 200000; ++turn) use_own_lock(&own);
  }
  return argument;
}

/* Each step lasts for several ticks of the timer sampler. */
static void* take_steps(void* argument) {
  for (int step = 0; step < 30; ++step) {
    for (int turn = 0; turn < 12; ++turn) common_work();
    for (int turn = 0; turn < 6 * number_of(argument); ++turn) extra_work();
    cross_barrier(step);
  }
  return NULL;
}

static void* work(void* argument) {
  for (int step = 0; step < 100; ++step) {
    common_work();
    (is("ticket") ? take_ticket : is("swap") ? test_and_set : is("test") ? test_then_set : sleep_for_lock)();
    held_work();
    if (is("ticket")) atomic_fetch_add(&serving, 1);
    if (!is("ticket")) atomic_store(&word, 0);
    if (is("futex")) inline_futex(FUTEX_WAKE_PRIVATE, 1);
  }
  return argument;
}

int main(int argc, char** argv) {
  way = argv[argc - 1];
  void* (*const alone_or_not)(void*) = is("apart") ? work_apart : work;
  run_team(2, is("barrier") ? take_steps : alone_or_not);
}
