/* Three threads for each core meet at a barrier that spins, so those that have arrived keep the rest off the cores.
   The fix runs one thread for each core. */

#include <sched.h>
#include <stdatomic.h>

#include "team.h"
#include "work.h"

static int team_size;
static atomic_int arrivals;

SEPARATE static void spin_barrier(int step) {
  atomic_fetch_add(&arrivals, 1);
  while (atomic_load(&arrivals) < step * team_size) continue; /* planted: oversubscription in spin_barrier */
}

SEPARATE static void smooth(void) { COMPUTE(FIXED ? 4500 : 1500); }

static void* iterate(void* argument) {
  (void)argument;
  for (int step = 1; step <= 50; ++step) {
    smooth();
    spin_barrier(step);
  }
  return NULL;
}

int main(void) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  team_size = CPU_COUNT(&cores) * (FIXED ? 1 : 3);
  if (team_size > largest_team) team_size = largest_team;
  run_team(team_size, iterate);
}
