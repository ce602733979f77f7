/* Two ranks work through lines, and the first passes each one on by itself. Usage: line_messages LINES */

#include <mpi.h>
#include <stdlib.h>

#include "work.h"

enum { lines_in_page = 5000 };

int main(int count, char** words) {
  const long lines = count > 1 ? atol(words[1]) : 2000000;
  int rank = 0;
  double carried = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (long line = 0; line < lines; ++line) {
    const int tag = (int)(line % lines_in_page);
    if (rank == 1) MPI_Recv(&carried, 1, MPI_DOUBLE, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    COMPUTE(0.3);
    if (rank == 0) MPI_Send(&carried, 1, MPI_DOUBLE, 1, tag, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
