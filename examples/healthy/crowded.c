/* Eight uneven threads for each core. They keep the cores full, so balancing them would gain nothing. */

#include <sched.h>

#include "team.h"
#include "work.h"

static pthread_barrier_t step_done;

SEPARATE static void relax(int cells) { COMPUTE(cells * 1000); }

static void* simulate(void* argument) {
  for (int step = 0; step < 10; ++step) {
    relax(3 + number_of(argument) % 8);
    pthread_barrier_wait(&step_done);
  }
  return NULL;
}

int main(void) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  const int size = CPU_COUNT(&cores) * 8 < largest_team ? CPU_COUNT(&cores) * 8 : largest_team;
  pthread_barrier_init(&step_done, NULL, size);
  run_team(size, simulate);
}
