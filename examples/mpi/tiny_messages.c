/* ranks: 2. A halo is exchanged one value at a time. The fix sends each row whole. */

#include "job.h"

enum { width = 1000, batch = FIXED ? width : 1 };
static double own[width];
static double halo[width];

SEPARATE static void exchange_halo(int other) {
  MPI_Comm all = MPI_COMM_WORLD;
  MPI_Status status;
  const MPI_Datatype type = MPI_DOUBLE;
  for (int i = 0; i < width; i += batch) {
    // clang-format off
    MPI_Sendrecv(own + i, batch, type, other, 0, halo + i, batch, type, other, 0, all, &status); /* planted: fine_granularity in exchange_halo */
    // clang-format on
  }
}

SEPARATE static void sweep(void) { COMPUTE(500); }

int main(void) {
  const int rank = start_job();
  for (int step = 0; step < 300; ++step) {
    exchange_halo(1 - rank);
    sweep();
  }
  MPI_Finalize();
}
