/* A strided message that is below the largest eager limit still stands still until its sender is in MPI again. */

#include <mpi.h>

#include "work.h"

enum { columns = 4096, levels = 8 };

static double water[columns][levels];

SEPARATE static void step_ocean(MPI_Datatype top) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(water, 1, top, 1, 0, MPI_COMM_WORLD, &request);
  COMPUTE(3000);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Datatype top = MPI_DATATYPE_NULL;
  MPI_Type_vector(columns, 1, levels, MPI_DOUBLE, &top);
  MPI_Type_commit(&top);
  for (int step = 0; step < 150; ++step) {
    if (rank == 0) {
      step_ocean(top);
    } else {
      MPI_Recv(water, columns, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      COMPUTE(3000);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
