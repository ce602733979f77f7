/* Two threads meet at a barrier after every three microseconds of work. The fix does a thousand steps between
   barriers. */

#include "team.h"
#include "work.h"

static pthread_barrier_t step_done;

SEPARATE static void update_cell(void) { COMPUTE(3); }

static void* iterate(void* argument) {
  (void)argument;
  for (int step = 1; step <= 30000; ++step) {
    update_cell();
    if (!FIXED || step % 1000 == 0) pthread_barrier_wait(&step_done); /* planted: fine_granularity in iterate */
  }
  return NULL;
}

int main(void) {
  pthread_barrier_init(&step_done, NULL, 2);
  run_team(2, iterate);
}
