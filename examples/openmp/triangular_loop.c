/* Row i has i cells, so a static schedule gives the last thread three quarters of the work. */

#include "work.h"

SEPARATE static void eliminate(int rows) {
#if FIXED
#pragma omp parallel for num_threads(2) schedule(dynamic)
#else
#pragma omp parallel for num_threads(2) schedule(static)
#endif
  for (int row = 0; row < rows; ++row) {
    COMPUTE(row * 2); /* planted: load_imbalance in eliminate */
  }
}

int main(void) {
  for (int sweep = 0; sweep < 25; ++sweep) eliminate(200);
}
