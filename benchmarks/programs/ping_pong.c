/* Prints the time of one small message between two ranks. Usage: ping_pong MESSAGES */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char** words) {
  const long messages = count > 1 ? strtol(words[1], NULL, 10) : 1000000;
  int rank = 0;
  double value = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  const double begin = MPI_Wtime();
  for (long message = 0; message < messages; ++message) {
    if (message % 2 == rank) {
      MPI_Send(&value, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(&value, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
  if (rank == 0) printf("ns_each %.1f\n", (MPI_Wtime() - begin) * 1e9 / (double)messages);
  MPI_Finalize();
}
