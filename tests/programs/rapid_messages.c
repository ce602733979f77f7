/* Two ranks pass a number back and forth as fast as they can, for so many seconds, and print how many messages that
   took. Halfway, rank 0 may stall once, or never answer again. Usage: rapid_messages SECONDS [stall|hang] */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpi/job.h"

enum { trips_in_batch = 1000 };

SEPARATE static void rebuild_table(double seconds) {
  for (const double until = MPI_Wtime() + seconds; MPI_Wtime() < until;) COMPUTE(1000);
}

SEPARATE static void exchange(int rank, int* number) {
  if (rank == 0) MPI_Send(number, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  MPI_Recv(number, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(number, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

SEPARATE static void await_nothing(void) {
  int number = 0;
  printf("%d\n", getpid());
  fflush(stdout);
  MPI_Recv(&number, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int count, char** words) {
  const double length = atof(words[1]);
  const char* event = count > 2 ? words[2] : "";
  const int rank = start_job();
  const double began = MPI_Wtime();
  long trips = 0;
  for (int goes_on = 1; goes_on; ++trips) {
    if (rank == 0 && trips % trips_in_batch == 0) {
      const double elapsed = MPI_Wtime() - began;
      if (elapsed > length / 2 && strcmp(event, "hang") == 0) await_nothing();
      if (elapsed > length / 2 && strcmp(event, "stall") == 0) {
        rebuild_table(length / 4);
        event = "";
      }
      goes_on = elapsed < length;
    }
    exchange(rank, &goes_on);
  }
  if (rank == 0) printf("%ld\n", 2 * trips);
  MPI_Finalize();
}
