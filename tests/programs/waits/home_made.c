/* Two threads that wait for each other without any library, in the way that argv[1] names. At the barrier, one has
 * extra work, in extra_work. Under the locks, both have work in held_work. */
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

static void* work(void* argument) {
  for (int step = 0; step < 100; ++step) {
    common_work();
    if (is("barrier")) {
      if (number_of(argument) == 1) extra_work();
      cross_barrier(step);
      continue;
    }
    (is("ticket") ? take_ticket : is("swap") ? test_and_set : is("test") ? test_then_set : sleep_for_lock)();
    held_work();
    if (is("ticket")) atomic_fetch_add(&serving, 1);
    if (!is("ticket")) atomic_store(&word, 0);
    if (is("futex")) inline_futex(FUTEX_WAKE_PRIVATE, 1);
  }
  return NULL;
}

int main(int argc, char** argv) {
  way = argv[argc - 1];
  run_team(2, work);
}
