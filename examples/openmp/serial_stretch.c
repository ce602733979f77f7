/* The neighbour lists are rebuilt on one thread between two balanced parallel loops. */

#include "work.h"

SEPARATE static void rebuild_lists(void) {
#pragma omp parallel for num_threads(2) if (FIXED)
  for (int block = 0; block < 100; ++block) {
    COMPUTE(100); /* planted: serial_section in rebuild_lists */
  }
}

SEPARATE static void push_particles(void) {
#pragma omp parallel for num_threads(2)
  for (int block = 0; block < 100; ++block) COMPUTE(150);
}

int main(void) {
  for (int step = 0; step < 40; ++step) {
    push_particles();
    rebuild_lists();
  }
}
