/* ranks: 2. Equal work, a halo exchange and a reduction in each step. */

#include "mpi/job.h"

int main(void) {
  const int other = 1 - start_job();
  double own[64] = {0};
  double halo[64];
  for (int step = 0; step < 100; ++step) {
    MPI_Request requests[2];
    MPI_Irecv(halo, 64, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(own, 64, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &requests[1]);
    COMPUTE(6000);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, own, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
