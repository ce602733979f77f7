/* Two threads do nothing but meet, a million times or as often as the argument says. */

#include <stdlib.h>

#include "team.h"

static pthread_barrier_t barrier;
static long rounds;

static void* meet(void* argument) {
  for (long i = 0; i < rounds; ++i) pthread_barrier_wait(&barrier);
  return argument;
}

int main(int count, char** words) {
  rounds = count > 1 ? atol(words[1]) : 1000000;
  pthread_barrier_init(&barrier, NULL, 2);
  run_team(2, meet);
}
