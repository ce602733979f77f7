#include "work.h"

#ifndef KERNEL
#define KERNEL kernel
#endif

SEPARATE static void KERNEL(void) { COMPUTE(100000); }

int run(void) {
  int runs = 0;
#ifdef _OPENMP
#pragma omp parallel num_threads(2) reduction(+ : runs)
#endif
  {
    KERNEL();
    ++runs;
  }
  return runs;
}
