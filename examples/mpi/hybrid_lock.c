/* ranks: 2. Rank 1 waits for rank 0, whose main thread waits for its other thread, which waits for a critical
   section. Only rank 0 has boundary cells, and it treats them inside that section. */

#include "job.h"

SEPARATE static void apply_boundary(void) { OCCUPY(4000); /* planted: lock_contention in apply_boundary */ }

SEPARATE static void update_cell(void) { OCCUPY(1000); }

int main(void) {
  const int rank = start_job();
  double energy = 0;
  for (int step = 0; step < 25; ++step) {
#pragma omp parallel for num_threads(2)
    for (int cell = 0; cell < 8; ++cell) {
      update_cell();
      if (rank == 0 && FIXED) apply_boundary();
#pragma omp critical(boundary)
      {
        if (rank == 0 && !FIXED) apply_boundary();
        energy += 1;
      }
    }
    MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
