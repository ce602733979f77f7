#pragma once

/* What the MPI examples share. A source's "ranks: N" says how many to start. */

#include <mpi.h>
#include <time.h>

#include "work.h"

/* Work that needs no core, so that an example with many ranks behaves alike on a small machine. */
#define OCCUPY(microseconds) nanosleep(&(struct timespec){0, (long)(microseconds) * 1000}, NULL)

static inline int start_job(void) {
  int rank = 0;
  int provided = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}
