/* ranks: 2. Rank 0 has more elements to assemble, so a profile of rank 1 shows a slow MPI_Allreduce. */

#include "job.h"

SEPARATE static void assemble(int elements) { COMPUTE(elements * 100); /* planted: load_imbalance in assemble */ }

SEPARATE static void precondition(void) { COMPUTE(5000); }

int main(void) {
  const int rank = start_job();
  double residual = 1;
  for (int step = 0; step < 60; ++step) {
    assemble(FIXED ? 80 : (rank == 0 ? 140 : 20));
    precondition();
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
