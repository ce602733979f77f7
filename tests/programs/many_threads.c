/* Thousands of short threads on the smallest stacks, a hundred at a time. */
#include <pthread.h>
#include <stdio.h>

#include "work.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int finished;

static void* work(void* argument) {
  volatile char ballast[6000];
  ballast[0] = 1;
  COMPUTE(100);
  pthread_mutex_lock(&mutex);
  finished += ballast[0];
  pthread_mutex_unlock(&mutex);
  return argument;
}

int main(void) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 16384);
  for (int batch = 0; batch < 30; ++batch) {
    pthread_t threads[100];
    for (int i = 0; i < 100; ++i) pthread_create(&threads[i], &small, work, NULL);
    for (int i = 0; i < 100; ++i) pthread_join(threads[i], NULL);
  }
  printf("%d\n", finished);
}
