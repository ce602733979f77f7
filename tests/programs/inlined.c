/* The excess is in a function that exists only inlined into its caller. */
#include "team.h"
#include "work.h"

static inline __attribute__((always_inline)) void extra_work(void) { COMPUTE(200000); }

static void* worker(void* argument) {
  if (number_of(argument) == 0) extra_work();
  COMPUTE(50000);
  return NULL;
}

int main(void) { run_team(2, worker); }
