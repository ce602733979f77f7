/* A profiling library of the user's own, which must still see each call. */
#include <mpi.h>
#include <stdio.h>

int MPI_Sendrecv_replace(void* buffer, int count, MPI_Datatype type, int to, int tag, int from, int wanted,
                         MPI_Comm all, MPI_Status* status) {
  puts("seen");
  return PMPI_Sendrecv_replace(buffer, count, type, to, tag, from, wanted, all, status);
}
