/* At each step one thread waits for a slow device, which uses no CPU and so shows in no profile. The fix drops the
   wait. */

#include <unistd.h>

#include "team.h"
#include "work.h"

static pthread_barrier_t step_done;

SEPARATE static void write_checkpoint(void) {
  if (!FIXED) usleep(6000); /* planted: blocking_call in write_checkpoint */
}

SEPARATE static void integrate(void) { COMPUTE(6000); }

static void* simulate(void* argument) {
  for (int step = 0; step < 40; ++step) {
    if (number_of(argument) == 0) write_checkpoint();
    integrate();
    pthread_barrier_wait(&step_done);
  }
  return NULL;
}

int main(void) {
  pthread_barrier_init(&step_done, NULL, 2);
  run_team(2, simulate);
}
