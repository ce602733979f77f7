/* Jobs that go wrong, or that are unusual, in the way that the argument names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/job.h"
#include "team.h"

static int rank;

static void* converse(void* argument) {
  int value = 0;
  for (int round = 0; round < 200; ++round) {
    MPI_Request requests[2];
    const int tag = round % 2 ? number_of(argument) : 9;
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&round, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  return NULL;
}

static void finalize(void) { MPI_Finalize(); }

SEPARATE static void take_first(void) { MPI_Recv(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

SEPARATE static void prepare(void) { COMPUTE(rank == 0 ? 400000 : 50000); }

int main(int count, char** words) {
  const char* way = count > 1 ? words[1] : "";
  int provided = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  atexit(finalize);
  if (strcmp(way, "threads") == 0) run_team(2, converse);
  if (strcmp(way, "unmatched") == 0 && rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 5, MPI_COMM_WORLD);
#if MPI_VERSION >= 4
  if (strcmp(way, "large") == 0 && rank == 0) MPI_Send_c(&rank, 1, MPI_INT, 1, 5, MPI_COMM_WORLD);
  if (strcmp(way, "large") == 0 && rank == 1) MPI_Recv(&provided, 1, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#endif
  if (strcmp(way, "abort") == 0) {
    prepare();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Abort(MPI_COMM_WORLD, 3);
  }
  if (strncmp(way, "deadlock", 8) == 0) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) puts("stuck"), fflush(stdout);
    if (rank == 0 || strcmp(way, "deadlock") == 0) take_first();
  }
  MPI_Barrier(MPI_COMM_WORLD);
}
