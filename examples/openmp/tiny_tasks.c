/* One task for each cell, which takes far less time than making a task does. The fix gives each task a thousand. */

#include "work.h"

enum { cells = 1200000, batch = FIXED ? 1000 : 1 };

SEPARATE static void smooth(void) {
  for (int cell = 0; cell < batch; ++cell) COMPUTE(0.25);
}

SEPARATE static void spawn_cells(void) {
  for (int first = 0; first < cells; first += batch) {
#pragma omp task /* planted: fine_granularity in spawn_cells */
    smooth();    /* planted: fine_granularity in spawn_cells */
  }
}

int main(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
  spawn_cells();
}
