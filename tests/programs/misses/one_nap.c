/* A driver sleeps for 12 ms until both solvers have finished their round of 5 ms. One sleep is always enough, so it
   never looks in vain. The fix waits on a semaphore. */

#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

enum { rounds = 60, solvers = 2 };

static sem_t started[solvers], solved;
static atomic_int unfinished;

SEPARATE static void await_round(void) {
  for (int i = 0; i < solvers && FIXED; ++i) sem_wait(&solved);
  while (unfinished > 0) {
    usleep(12000); /* planted: polling in await_round */
  }
}

SEPARATE static void solve_half(void) { COMPUTE(5000); }

static void* member(void* argument) {
  const int own = number_of(argument);
  for (int round = 0; round < rounds && own < solvers; ++round) {
    sem_wait(&started[own]);
    solve_half();
    --unfinished;
    if (FIXED) sem_post(&solved);
  }
  for (int round = 0; round < rounds && own == solvers; ++round) {
    unfinished = solvers;
    for (int i = 0; i < solvers; ++i) sem_post(&started[i]);
    await_round();
  }
  return NULL;
}

int main(void) {
  for (int i = 0; i < solvers; ++i) sem_init(&started[i], 0, 0);
  sem_init(&solved, 0, 0);
  run_team(solvers + 1, member);
}
