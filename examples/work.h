#pragma once

/* Stand-in work for the examples. It is a macro so that its time belongs to the function and line that use it. */

#include <stdint.h>

/* Computes for about this many microseconds on a 2 GHz core. */
#define COMPUTE(microseconds)                                                       \
  do {                                                                              \
    uint64_t state_ = 1;                                                            \
    for (uint64_t step_ = (uint64_t)((microseconds) * 600.0); step_ > 0; --step_) { \
      state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;            \
      __asm__ volatile("" : "+r"(state_));                                          \
    }                                                                               \
  } while (0)

#define SEPARATE __attribute__((noinline))

/* Each example is built twice: as it is, and as its fixed twin with FIXED set to 1. */
#ifndef FIXED
#define FIXED 0
#endif
