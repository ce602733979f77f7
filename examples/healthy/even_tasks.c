/* Enough tasks of a good size, made by one thread and run inside the region's barrier. */

#include "work.h"

int main(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int tile = 0; tile < 600; ++tile) {
#pragma omp task
    COMPUTE(1000 + tile % 7 * 300);
  }
}
