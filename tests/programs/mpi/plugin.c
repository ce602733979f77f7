#include "mpi/job.h"

int run(void) {
  int value = start_job();
  MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - value, 0, 1 - value, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 1;
}
