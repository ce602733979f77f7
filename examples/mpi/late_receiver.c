/* ranks: 2. A large message cannot leave until rank 1 asks for it, and rank 1 has more to sort first. */

#include "job.h"

enum { values = 16384 };
static double field[values];

SEPARATE static void sort_particles(int batches) {
  COMPUTE(batches * 1000); /* planted: load_imbalance in sort_particles */
}

SEPARATE static void advance(void) { COMPUTE(8000); }

int main(void) {
  const int rank = start_job();
  for (int step = 0; step < 40; ++step) {
    sort_particles(FIXED ? 11 : (rank == 1 ? 20 : 2));
    if (rank == 0) MPI_Send(field, values, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(field, values, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    advance();
  }
  MPI_Finalize();
}
