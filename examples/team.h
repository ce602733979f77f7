#pragma once

/* Starts a team of threads in C and waits for it. Each gets its number, from 0. */

#include <pthread.h>
#include <stdint.h>

enum { largest_team = 1024 };

static inline int number_of(void* argument) { return *(const int*)argument; }

static inline void run_team(int size, void* (*routine)(void*)) {
  pthread_t threads[largest_team];
  int numbers[largest_team];
  for (int i = 0; i < size; ++i) {
    numbers[i] = i;
    pthread_create(&threads[i], NULL, routine, &numbers[i]);
  }
  for (int i = 0; i < size; ++i) pthread_join(threads[i], NULL);
}
