/* Prints the nanoseconds that one uncontended lock and unlock take. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "steering/clock.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long pairs;

/* On a thread, since glibc skips the atomic instructions while a process has only one. */
static void* measure(void* argument) {
  const double begin = seconds_now();
  for (long i = 0; i < pairs; ++i) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
  }
  printf("ns_per_pair %f\n", (seconds_now() - begin) * 1e9 / (double)pairs);
  return argument;
}

int main(int count, char** words) {
  pairs = count > 1 ? atol(words[1]) : 1000000;
  pthread_t thread;
  pthread_create(&thread, NULL, measure, NULL);
  pthread_join(thread, NULL);
}
