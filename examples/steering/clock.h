#pragma once

/* The steering examples run for as many seconds as their argument says, and print how many steps that was. */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline double seconds_now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static inline double deadline_from(int argc, char** argv) {
  return seconds_now() + (argc > 1 ? strtod(argv[1], NULL) : 5);
}
