/* Prints how often GCC's transactions had to start again. */

#include <stdio.h>

#include "team.h"
#include "work.h"

#ifdef __clang__ /* Which has no transactions, and only ever checks this file. */
#define ATOMICALLY
#define PURE
#else
#define ATOMICALLY __transaction_atomic
#define PURE __attribute__((transaction_pure))
#endif

enum { rounds = 500 };
static long total;
static _Thread_local long attempts;

SEPARATE PURE static void note_attempt(void) { ++attempts; }
SEPARATE PURE static void settle(void) { COMPUTE(100); }

SEPARATE static void update(void) {
  ATOMICALLY {
    note_attempt();
    const long seen = total;
    settle();
    total = seen + 1;
  }
}

static void* run(void* unused) {
  for (int i = 0; i < rounds; ++i) update();
  printf("%ld\n", attempts - rounds);
  return unused;
}

int main(void) {
  run_team(2, run);
  return total != 2L * rounds;
}
