/* A stand-in for memory that two cores cannot both have at full speed, since no real machine is sure to behave so: a
   sweep takes 2.5 times as long whenever another can run beside it. With "steps", the second thread sits out every
   other step. With "even", nothing is slowed. */

#include <sched.h>
#include <string.h>

#include "team.h"
#include "work.h"

static const char* way = "";
static pthread_barrier_t step_done;

SEPARATE static void sweep_grid(int is_crowded) { COMPUTE(is_crowded ? 10000 : 4000); }

static void* member(void* argument) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  for (int step = 0; step < 60; ++step) {
    const int is_alone = strcmp(way, "steps") == 0 && step % 2 == 0;
    if (!is_alone || number_of(argument) == 0)
      sweep_grid(!is_alone && CPU_COUNT(&cores) > 1 && strcmp(way, "even") != 0);
    pthread_barrier_wait(&step_done);
  }
  return NULL;
}

int main(int count, char** words) {
  if (count > 1) way = words[1];
  pthread_barrier_init(&step_done, NULL, 2);
  run_team(2, member);
}
