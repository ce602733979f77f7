/* Passes counts that would be negative in 32 bits, which ends the job. The type is empty, so it needs no memory. */
#include "mpi/job.h"

#if MPI_VERSION >= 4
int main(void) {
  const MPI_Count huge = 3000000000;
  char out = 0;
  char in = 0;
  MPI_Datatype empty;
  MPI_Request request;
  start_job();
  MPI_Type_contiguous(0, MPI_BYTE, &empty);
  MPI_Type_commit(&empty);
  MPI_Bcast_c(&out, huge, empty, 0, MPI_COMM_WORLD);
  MPI_Allgatherv_c(&out, huge, empty, &in, (MPI_Count[]){huge, huge}, (MPI_Aint[]){0, huge}, empty, MPI_COMM_WORLD);
  MPI_Bcast_init_c(&out, huge, empty, 1, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  MPI_Type_free(&empty);
  MPI_Finalize();
}
#endif
