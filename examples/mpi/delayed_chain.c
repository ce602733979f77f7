/* ranks: 4. Rank 0 has extra cells to refine before it passes its boundary on. Rank 3 waits for rank 2, which waits
   for rank 1, and neither of those is at fault. The fix spreads the cells. */

#include "job.h"

SEPARATE static void refine(int cells) { OCCUPY(cells * 1000); /* planted: load_imbalance in refine */ }

SEPARATE static void relax(void) { OCCUPY(8000); }

int main(void) {
  const int rank = start_job();
  double boundary = 0;
  for (int step = 0; step < 40; ++step) {
    refine(FIXED ? 5 : (rank == 0 ? 17 : 1));
    if (rank > 0) MPI_Recv(&boundary, 1, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank < 3) MPI_Send(&boundary, 1, MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD);
    relax();
    MPI_Allreduce(MPI_IN_PLACE, &boundary, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
