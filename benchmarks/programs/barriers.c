/* Threads that meet again and again. Usage: barriers [ROUNDS [THREADS [MICROSECONDS OF WORK BETWEEN]]] */

#include <stdlib.h>

#include "team.h"
#include "work.h"

static pthread_barrier_t barrier;
static long rounds;
static double work;

static void* meet(void* argument) {
  for (long i = 0; i < rounds; ++i) {
    COMPUTE(work);
    pthread_barrier_wait(&barrier);
  }
  return argument;
}

int main(int count, char** words) {
  rounds = count > 1 ? atol(words[1]) : 1000000;
  const int threads = count > 2 ? atoi(words[2]) : 2;
  work = count > 3 ? atof(words[3]) : 0;
  pthread_barrier_init(&barrier, NULL, threads);
  run_team(threads, meet);
}
