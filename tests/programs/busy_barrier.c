/* An imbalance at a barrier that is passed often enough to make a large recording. */
#include "team.h"
#include "work.h"

static pthread_barrier_t step_done;

SEPARATE static void extra_work(void) { COMPUTE(500); }
SEPARATE static void common_work(void) { COMPUTE(200); }

static void* work(void* argument) {
  for (int step = 0; step < 4000; ++step) {
    if (number_of(argument) == 0) extra_work();
    common_work();
    pthread_barrier_wait(&step_done);
  }
  return NULL;
}

int main(void) {
  pthread_barrier_init(&step_done, NULL, 2);
  run_team(2, work);
}
