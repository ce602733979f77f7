/* Runs with an imbalance, says "ready", and then crashes, deadlocks or goes on for a minute. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static pthread_barrier_t step_done;
static pthread_mutex_t accounts[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static const char* ending;

SEPARATE static void extra_work(void) { COMPUTE(8000); }
SEPARATE static void common_work(void) { COMPUTE(2000); }

static void steps(int me, int count) {
  for (int step = 0; step < count; ++step) {
    if (me == 0) extra_work();
    common_work();
    pthread_barrier_wait(&step_done);
  }
}

SEPARATE static void transfer(int from) {
  pthread_mutex_lock(&accounts[from]);
  pthread_barrier_wait(&step_done);
  pthread_mutex_lock(&accounts[1 - from]);
}

static void* work(void* argument) {
  const int me = number_of(argument);
  steps(me, 40);
  if (me == 0) dprintf(1, "ready %d\n", getpid());
  if (strcmp(ending, "crash") == 0 && me == 0) raise(SIGSEGV);
  if (strcmp(ending, "deadlock") == 0) transfer(me);
  steps(me, 6000);
  return NULL;
}

int main(int count, char** words) {
  ending = count > 1 ? words[1] : "";
  alarm(90);
  pthread_barrier_init(&step_done, NULL, 2);
  run_team(2, work);
}
