/* Two ranks fill the halves of a table of edit distances, and the left one sends the last cell of each short row by
   itself. Recording so many messages also slows the run. The fix sends 200 rows' cells at once.
   ranks: 2, overhead: checked */

#include "mpi/job.h"

enum { rows = 200000, rows_a_message = FIXED ? 200 : 1 };

SEPARATE static void fill_rows(int count) { COMPUTE(count * 0.15); }

SEPARATE static void pass_edge(int rank) {
  static int edge[rows_a_message];
  MPI_Status status;
  if (rank == 0) {
    MPI_Send(edge, rows_a_message, MPI_INT, 1, 0, MPI_COMM_WORLD); /* planted: fine_granularity in pass_edge */
  } else {
    MPI_Recv(edge, rows_a_message, MPI_INT, 0, 0, MPI_COMM_WORLD, &status); /* planted: fine_granularity in pass_edge */
  }
}

int main(void) {
  const int rank = start_job();
  for (int row = 0; row < rows; row += rows_a_message) {
    if (rank == 1) pass_edge(rank);
    fill_rows(rows_a_message);
    if (rank == 0) pass_edge(rank);
  }
  MPI_Finalize();
}
