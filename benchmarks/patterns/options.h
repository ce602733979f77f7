#pragma once

/* What the pattern programs share: options given as NAME=VALUE, and work. Times are milliseconds.
   Work is sleep, so that many members fit on few cores, or with compute=1 it computes. */

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "work.h"

static char** all_options;
static int one_function, computes;

static inline double option(const char* name, double otherwise) {
  const size_t length = strlen(name);
  for (char** word = all_options + 1; *word != NULL; ++word) {
    if (strncmp(*word, name, length) == 0 && (*word)[length] == '=') return strtod(*word + length + 1, NULL);
  }
  return otherwise;
}

static inline int whole_option(const char* name, int otherwise) { return (int)option(name, otherwise); }

static inline void read_options(char** words) {
  all_options = words;
  one_function = whole_option("one_function", 0);
  computes = whole_option("compute", 0);
}

/* The time, give or take the share `jitter`. The same piece of work always gets the same. */
static inline double varied(double time, int piece) {
  uint64_t state = ((uint64_t)option("seed", 0) << 32U) + (uint64_t)piece;
  for (int round = 0; round < 3; ++round) state = (state ^ state >> 29U) * 0xBF58476D1CE4E5B9ULL + 1;
  return time * (1 + option("jitter", 0) * ((double)(state >> 40U) / (1U << 23U) - 1));
}

static inline struct timespec* as_timespec(double time, struct timespec* result) {
  *result = (struct timespec){(time_t)(time / 1000), (long)(time * 1e6) % 1000000000};
  return result;
}

#define WORK(time)                                             \
  if (computes) {                                              \
    COMPUTE((time) * 1000);                                    \
  } else {                                                     \
    nanosleep(as_timespec(time, &(struct timespec){0}), NULL); \
  }

__attribute__((unused)) SEPARATE static void work_for(double time) { WORK(time); }

/* With one_function=1 all work in one place, so that no name tells the roles apart. */
#define SPEND(amount)                               \
  do {                                              \
    const double time_ = (amount);                  \
    if (time_ > 0 && one_function) work_for(time_); \
    if (time_ > 0 && !one_function) {               \
      WORK(time_)                                   \
    }                                               \
  } while (0)
