/* Both threads count in one variable. The fix gives each its own, and adds them up at the end. */

#include <stdatomic.h>

#include "team.h"
#include "work.h"

static atomic_long events;

SEPARATE static void count_events(atomic_long* counter) {
  for (int event = 0; event < 45000000; ++event) {
    atomic_fetch_add(counter, 1); /* planted: true_sharing in count_events */
  }
}

static void* simulate(void* unused) {
  atomic_long own = 0;
  count_events(FIXED ? &own : &events);
  events += own;
  return unused;
}

int main(void) { run_team(2, simulate); }
