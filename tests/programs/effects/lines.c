/* Two threads or processes use memory in the way that the argument names. */

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

enum { rounds = 20000000, bins = 32 };

static _Alignas(64) struct {
  atomic_long written;
  volatile long limit;
} settings;
static _Alignas(64) volatile long table[8];
static _Alignas(64) atomic_long counters[16];
static _Alignas(64) atomic_long histogram[bins];
static const char* mode;

SEPARATE static void count(atomic_long* counter) {
  for (int i = 0; i < rounds; ++i) atomic_fetch_add(counter, 1);
}

SEPARATE static long read_table(void) {
  long sum = 0;
  for (long i = 0; i < 20L * rounds; ++i) sum += table[i % 8];
  return sum;
}

SEPARATE static long check_limit(void) {
  long sum = 0;
  for (long i = 0; i < 5L * rounds; ++i) sum += settings.limit + settings.limit * settings.limit;
  return sum;
}

SEPARATE static void fill_histogram(unsigned seed) {
  for (int i = 0; i < rounds; ++i) {
    seed = seed * 1664525 + 1013904223;
    atomic_fetch_add(&histogram[(seed >> 16U) % bins], 1);
  }
}

/* Binds the thread to one of the cores that the process started with. */
static void take_core(int rank) {
  static cpu_set_t allowed;
  if (CPU_COUNT(&allowed) == 0) sched_getaffinity(0, sizeof allowed, &allowed);
  cpu_set_t own;
  CPU_ZERO(&own);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed) && rank-- == 0) CPU_SET(core, &own);
  }
  sched_setaffinity(0, sizeof own, &own);
}

static int is(const char* name) { return strcmp(mode, name) == 0; }

static void* run(void* argument) {
  const long number = number_of(argument);
  if (is("padded")) count(&counters[8 * number]);
  if (is("neighbours")) count(&counters[number]);
  if (is("read-only")) read_table();
  if (is("histogram")) fill_histogram(number);
  if (is("reader") && number != 1) check_limit();
  if (is("handed-over")) {
    take_core(1);
    check_limit();
  }
  for (int i = 0; i < 4 && is("reader") && number == 1; ++i) count(&settings.written);
  return NULL;
}

SEPARATE static atomic_long* map_counters(void) {
  return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

int main(int argc, char** argv) {
  mode = argv[argc - 1];
  if (is("processes") || is("forked-copies")) {
    atomic_long* pair = is("processes") ? map_counters() : counters;
    const int is_child = fork() == 0;
    count(&pair[is_child]);
    wait(NULL);
  } else if (is("in-turn")) {
    mode = "neighbours";
    for (int i = 0; i < 2; ++i) run_team(1, run);
  } else if (is("handed-over")) {
    take_core(0);
    count(&settings.written);
    run_team(1, run);
  } else {
    run_team(is("reader") && argc > 2 ? 3 : 2, run);
  }
}
