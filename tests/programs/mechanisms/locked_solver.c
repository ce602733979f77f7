/* Two threads take turns to call a library that the test builds. */

#include "team.h"
#include "work.h"

void solve(void);

static pthread_mutex_t solver = PTHREAD_MUTEX_INITIALIZER;

SEPARATE static void* solve_in_turn(void* unused) {
  for (int system = 0; system < 200; ++system) {
    pthread_mutex_lock(&solver);
    solve();
    pthread_mutex_unlock(&solver);
  }
  return unused;
}

int main(void) { run_team(2, solve_in_turn); }
