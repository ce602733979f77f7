#define OMPI_SKIP_MPICXX 1
#define MPICH_SKIP_MPICXX 1

#include "cluster/module.h"

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { largest_message = 1 << 30, patient_after = 2000 };

static int ranks = 1;

/// MPI_Wait would spin, and there may be more ranks than cores.
static void await(MPI_Request* requests, size_t count) {
  int looks = 0;
  for (size_t done = 0; done < count;) {
    int is_done = 0;
    MPI_Test(&requests[done], &is_done, MPI_STATUS_IGNORE);
    if (is_done) {
      ++done;
    } else if (looks < patient_after) {
      ++looks;
      sched_yield();
    } else {
      usleep(200);
    }
  }
}

static void start(int* rank, int* size) {
  int provided = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  *size = ranks;
}

static void swap_numbers(const int64_t* out, int64_t* in) {
  MPI_Request request;
  MPI_Ialltoall(out, 1, MPI_INT64_T, in, 1, MPI_INT64_T, MPI_COMM_WORLD, &request);
  await(&request, 1);
}

static int piece_at(struct CulpritParcel parcel, size_t at) {
  return parcel.size - at < largest_message ? (int)(parcel.size - at) : (int)largest_message;
}

static void swap_parcels(const struct CulpritParcel* out, const struct CulpritParcel* in) {
  size_t most = 0;
  for (int peer = 0; peer < ranks; ++peer) most += (in[peer].size + out[peer].size) / largest_message + 2;
  MPI_Request* requests = (MPI_Request*)calloc(most, sizeof(MPI_Request));
  if (requests == NULL) MPI_Abort(MPI_COMM_WORLD, 2);
  size_t count = 0;
  for (int peer = 0; peer < ranks; ++peer) {
    for (size_t at = 0; at < in[peer].size; at += largest_message)
      MPI_Irecv(in[peer].bytes + at, piece_at(in[peer], at), MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[count++]);
    for (size_t at = 0; at < out[peer].size; at += largest_message)
      MPI_Isend(out[peer].bytes + at, piece_at(out[peer], at), MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[count++]);
  }
  await(requests, count);
  free((void*)requests);
}

static void finish(void) { MPI_Finalize(); }

const struct CulpritExchange culprit_exchange = {start, swap_numbers, swap_parcels, finish};
