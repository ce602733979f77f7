/* Jobs of many ranks, in the shape that the argument names. */
#include <string.h>

#include "mpi/job.h"

#define ALL MPI_COMM_WORLD

SEPARATE static void solve(int microseconds) { OCCUPY(microseconds); }
SEPARATE static void decode(void) { OCCUPY(3000); }
SEPARATE static void filter(void) { OCCUPY(12000); }
SEPARATE static void encode(void) { OCCUPY(4000); }

SEPARATE static void merge(void) { COMPUTE(40000); }

static void farm(int rank, int size) {
  MPI_Status status;
  int task = 0;
  for (int left = 60; rank == 0 && left > 1 - size; --left) {
    MPI_Recv(&task, 1, MPI_INT, MPI_ANY_SOURCE, 0, ALL, &status);
    MPI_Send(&left, 1, MPI_INT, status.MPI_SOURCE, 0, ALL);
  }
  while (rank != 0) {
    MPI_Sendrecv_replace(&task, 1, MPI_INT, 0, 0, 0, 0, ALL, &status);
    if (task <= 0) return;
    solve(30000);
  }
}

int main(int count, char** words) {
  const int rank = start_job();
  int size = 0;
  MPI_Comm_size(ALL, &size);
  if (count != 2) return 1;
  if (strcmp(words[1], "farm") == 0) farm(rank, size);
  for (int step = 0; step < 20 && strcmp(words[1], "halves") == 0; ++step) {
    solve(rank < size / 2 ? 60000 : 10000);
    MPI_Barrier(ALL);
  }
  for (int step = 0; step < 10000 && strcmp(words[1], "chatter") == 0; ++step) {
    int value = step;
    solve(rank == 0 ? 300 : 20);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, ALL, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, ALL);
  }
  for (int step = 0; step < 20 && strcmp(words[1], "root") == 0; ++step) {
    int value = step;
    solve(10000);
    MPI_Reduce(&step, &value, 1, MPI_INT, MPI_MAX, 0, ALL);
    if (rank == 0) merge();
    MPI_Bcast(&value, 1, MPI_INT, 0, ALL);
  }
  for (int item = 0; item < 60 && strcmp(words[1], "pipeline") == 0; ++item) {
    if (rank > 0) MPI_Recv(&item, 1, MPI_INT, rank - 1, 0, ALL, MPI_STATUS_IGNORE);
    (rank == 0 ? decode : rank == 1 ? filter : encode)();
    if (rank < 2) MPI_Ssend(&item, 1, MPI_INT, rank + 1, 0, ALL);
  }
  MPI_Finalize();
}
