/* Two threads with equal work between barriers. */

#include "team.h"
#include "work.h"

static pthread_barrier_t step_done;

SEPARATE static void relax(void) { COMPUTE(5000); }

static void* simulate(void* argument) {
  (void)argument;
  for (int step = 0; step < 100; ++step) {
    relax();
    pthread_barrier_wait(&step_done);
  }
  return NULL;
}

int main(void) {
  pthread_barrier_init(&step_done, NULL, 2);
  run_team(2, simulate);
}
