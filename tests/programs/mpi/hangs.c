/* Two ranks that hang in the way that the argument names, or only look as if they did. Rank 0 prints its process id. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int count, char** words) {
  const char* way = count > 1 ? words[1] : "";
  int rank = 0;
  int value = 0;
  alarm(90);
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) dprintf(1, "%d\n", getpid());
  if (strcmp(way, "slow_sender") == 0 && rank == 1) sleep(80);
  if (strcmp(way, "no_sender") != 0 || rank == 0) {
    const int source = strcmp(way, "any_source") == 0 ? MPI_ANY_SOURCE : 1 - rank;
    MPI_Recv(&value, 1, MPI_INT, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
}
