/* One thread refines more cells at the start of each step. A profiler shows relax(), which is hotter, is what runs
   while the other thread waits, and is innocent. The fix gives each thread half of the cells. */

#include "team.h"
#include "work.h"

static pthread_barrier_t step_done;

SEPARATE static void refine_mesh(int cells) { COMPUTE(cells * 100); /* planted: load_imbalance in refine_mesh */ }

SEPARATE static void relax(void) { COMPUTE(6000); }

static void* simulate(void* argument) {
  const int uneven_cells = number_of(argument) == 0 ? 62 : 2;
  for (int step = 0; step < 40; ++step) {
    refine_mesh(FIXED ? 32 : uneven_cells);
    relax();
    pthread_barrier_wait(&step_done);
  }
  return NULL;
}

int main(void) {
  pthread_barrier_init(&step_done, NULL, 2);
  run_team(2, simulate);
}
