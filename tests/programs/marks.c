/* Names its phases, states and progress. Only the second phase is uneven. */
#include <stdio.h>

#include "culprit.h"
#include "team.h"
#include "work.h"

static pthread_barrier_t done;

static void* run(void* argument) {
  culprit_phase_begin("warm-up");
  COMPUTE(100000);
  pthread_barrier_wait(&done);
  culprit_phase_end("warm-up");
  culprit_phase_begin("solve");
  for (int step = 0; step < 20; ++step) {
    culprit_state("computing");
    COMPUTE(number_of(argument) == 0 ? 20000 : 4000);
    culprit_state("meeting");
    pthread_barrier_wait(&done);
    for (int i = 0; i < 1000; ++i) culprit_progress("cell");
  }
  culprit_phase_end("solve");
  return NULL;
}

int main(void) {
  pthread_barrier_init(&done, NULL, 2);
  run_team(2, run);
  puts("finished");
}
