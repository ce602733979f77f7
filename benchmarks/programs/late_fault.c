/* Two threads take even steps, each of which also waits for a device. In the last third of the run, one of them
   refines its cells too.
   Usage: late_fault SECONDS */

#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static pthread_barrier_t barrier;
static double length;
static double began;
/* Thread 0 writes one while both read the other. */
static double elapsed[2];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

SEPARATE static void advance_cells(void) { COMPUTE(60); }
SEPARATE static void await_device(void) { usleep(400); }
SEPARATE static void refine_cells(void) { COMPUTE(600); }

static void* simulate(void* argument) {
  const bool is_first = number_of(argument) == 0;
  for (long step = 0; elapsed[step % 2] < length; ++step) {
    await_device();
    advance_cells();
    if (is_first && elapsed[step % 2] > length * 2 / 3) refine_cells();
    if (is_first) elapsed[(step + 1) % 2] = now() - began;
    pthread_barrier_wait(&barrier);
  }
  return argument;
}

int main(int count, char** words) {
  length = count > 1 ? atof(words[1]) : 1800;
  began = now();
  pthread_barrier_init(&barrier, NULL, 2);
  run_team(2, simulate);
}
