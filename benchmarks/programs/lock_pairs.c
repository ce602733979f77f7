/* Prints the nanoseconds that one uncontended lock and unlock take. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long pairs;

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* On a thread, since glibc skips the atomic instructions while a process has only one. */
static void* measure(void* argument) {
  const double begin = now_ns();
  for (long i = 0; i < pairs; ++i) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
  }
  printf("ns_per_pair %f\n", (now_ns() - begin) / (double)pairs);
  return argument;
}

int main(int count, char** words) {
  pairs = count > 1 ? atol(words[1]) : 1000000;
  pthread_t thread;
  pthread_create(&thread, NULL, measure, NULL);
  pthread_join(thread, NULL);
}
