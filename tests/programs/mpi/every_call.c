/* The wrapped calls that the other programs leave out, on two ranks. It prints a checksum of all that arrived. */
#include <stdio.h>

#include "mpi/job.h"

#define ALL MPI_COMM_WORLD
#define INT MPI_INT

static int rank, other, in[8], out[8];
static unsigned long checksum;
static MPI_Request request;
static MPI_Status status;
static const int ones[2] = {1, 1}, at[2] = {0, 1}, at_bytes[2] = {0, 4};
static const MPI_Aint at_addresses[2] = {0, 4};

static void check(void) {
  for (int i = 0; i < 8; ++i) checksum = checksum * 31 + in[i], out[i] += i + rank;
}

#define NOW(name, ...) MPI_##name(__VA_ARGS__), check()
#define LATER(name, ...) MPI_##name(__VA_ARGS__, &request), MPI_Wait(&request, &status), check()
#define BOTH(name, deferred, ...) NOW(name, __VA_ARGS__), LATER(deferred, __VA_ARGS__)

static void collectives(void) {
  const MPI_Datatype types[2] = {INT, INT};
  BOTH(Bcast, Ibcast, in, 1, INT, 1, ALL);
  BOTH(Scatter, Iscatter, out, 1, INT, in, 1, INT, 0, ALL);
  BOTH(Scatterv, Iscatterv, out, ones, at, INT, in, 1, INT, 1, ALL);
  BOTH(Reduce, Ireduce, out, in, 2, INT, MPI_SUM, 0, ALL);
  BOTH(Gather, Igather, out, 1, INT, in, 1, INT, 1, ALL);
  BOTH(Gatherv, Igatherv, out, 1, INT, in, ones, at, INT, 0, ALL);
  BOTH(Allreduce, Iallreduce, out, in, 3, INT, MPI_MAX, ALL);
  BOTH(Allgather, Iallgather, out, 1, INT, in, 1, INT, ALL);
  BOTH(Allgatherv, Iallgatherv, out, 1, INT, in, ones, at, INT, ALL);
  BOTH(Alltoall, Ialltoall, out, 1, INT, in, 1, INT, ALL);
  BOTH(Alltoallv, Ialltoallv, out, ones, at, INT, in, ones, at, INT, ALL);
  BOTH(Alltoallw, Ialltoallw, out, ones, at_bytes, types, in, ones, at_bytes, types, ALL);
  BOTH(Reduce_scatter, Ireduce_scatter, out, in, ones, INT, MPI_SUM, ALL);
  BOTH(Reduce_scatter_block, Ireduce_scatter_block, out, in, 1, INT, MPI_SUM, ALL);
  BOTH(Scan, Iscan, out, in, 1, INT, MPI_SUM, ALL);
  BOTH(Exscan, Iexscan, out, (int[1]){0}, 1, INT, MPI_SUM, ALL);
}

static void topologies(void) {
  const MPI_Datatype types[2] = {INT, INT};
  MPI_Comm made[8];
  MPI_Group group;
  MPI_Comm_group(ALL, &group);
  MPI_Graph_create(ALL, 2, (int[]){1, 2}, (int[]){1, 0}, 0, &made[0]);
  MPI_Dist_graph_create(ALL, 1, &rank, ones, &other, ones, MPI_INFO_NULL, 0, &made[1]);
  MPI_Dist_graph_create_adjacent(ALL, 1, &other, MPI_UNWEIGHTED, 1, &other, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &made[2]);
  MPI_Cart_create(ALL, 2, (int[]){2, 1}, (int[]){0, 0}, 0, &made[4]);
  MPI_Cart_sub(made[4], (int[]){1, 0}, &made[3]);
  for (int i = 0; i < 4; ++i) {
    BOTH(Neighbor_allgather, Ineighbor_allgather, out, 1, INT, in, 1, INT, made[i]);
    BOTH(Neighbor_allgatherv, Ineighbor_allgatherv, out, 1, INT, in, ones, at, INT, made[i]);
    BOTH(Neighbor_alltoall, Ineighbor_alltoall, out, 1, INT, in, 1, INT, made[i]);
    BOTH(Neighbor_alltoallv, Ineighbor_alltoallv, out, ones, at, INT, in, ones, at, INT, made[i]);
    BOTH(Neighbor_alltoallw, Ineighbor_alltoallw, out, ones, at_addresses, types, in, ones, at_addresses, types,
         made[i]);
  }
  MPI_Comm_dup_with_info(ALL, MPI_INFO_NULL, &made[4]);
  MPI_Comm_create(ALL, group, &made[5]);
  MPI_Comm_create_group(ALL, group, 3, &made[6]);
  MPI_Comm_split_type(ALL, MPI_COMM_TYPE_SHARED, other, MPI_INFO_NULL, &made[7]);
  for (int i = 4; i < 8; ++i) {
    const int peer = i == 7 ? rank : other;
    NOW(Sendrecv, out, 1, INT, peer, 0, in, 1, INT, peer, 0, made[i], &status);
  }
  MPI_Comm_disconnect(&made[4]);
}

static void sends(void) {
  static char buffer[4096];
  MPI_Request receives[7];
  MPI_Buffer_attach(buffer, sizeof buffer);
  for (int i = 0; i < 7; ++i) MPI_Irecv(&in[i], 1, INT, other, i, ALL, &receives[i]);
  MPI_Barrier(ALL);
  MPI_Rsend(out, 1, INT, other, 0, ALL);
  int (*const starts[])(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*) = {
      MPI_Irsend, MPI_Ibsend, MPI_Issend, MPI_Send_init, MPI_Bsend_init, MPI_Rsend_init};
  for (int i = 0; i < 6; ++i) {
    starts[i](out, 1, INT, other, i + 1, ALL, &request);
    if (i >= 3) MPI_Start(&request);
    for (int done = 0; !done;) MPI_Request_get_status(request, &done, &status);
    MPI_Wait(&request, &status);
  }
  NOW(Waitall, 7, receives, MPI_STATUSES_IGNORE);
}

static void windows(void) {
  static int exposed[8];
  void* memory = NULL;
  MPI_Win window;
  MPI_Group group;
  MPI_Win_create_dynamic(MPI_INFO_NULL, ALL, &window), MPI_Win_free(&window);
  MPI_Win_allocate_shared(4, 4, MPI_INFO_NULL, ALL, (void*)&memory, &window), MPI_Win_free(&window);
  MPI_Win_create(exposed, sizeof exposed, 4, MPI_INFO_NULL, ALL, &window);
  MPI_Win_lock_all(0, window);
  LATER(Rput, out, 1, INT, other, 0, 1, INT, window), MPI_Win_flush(other, window);
  LATER(Rget, in, 1, INT, other, 0, 1, INT, window);
  MPI_Accumulate(out, 1, INT, other, 1, 1, INT, MPI_SUM, window), MPI_Win_flush_local(other, window);
  LATER(Raccumulate, out, 1, INT, other, 1, 1, INT, MPI_SUM, window), MPI_Win_flush_all(window);
  MPI_Get_accumulate(out, 1, INT, in, 1, INT, other, 1, 1, INT, MPI_SUM, window), MPI_Win_flush_local_all(window);
  LATER(Rget_accumulate, out, 1, INT, in + 1, 1, INT, other, 1, 1, INT, MPI_SUM, window);
  MPI_Fetch_and_op(out, in + 2, INT, other, 2, MPI_SUM, window);
  MPI_Compare_and_swap(out, at, in + 3, INT, other, 3, window);
  NOW(Win_unlock_all, window);
  MPI_Barrier(ALL);
  MPI_Comm_group(ALL, &group);
  MPI_Win_post(group, 0, window), MPI_Win_start(group, 0, window), MPI_Win_complete(window);
  for (int done = 0; !done;) MPI_Win_test(window, &done);
  MPI_Win_free(&window);
}

#define FILE_CALLS(verb, data)                                                                                   \
  MPI_File_seek(file, 0, MPI_SEEK_SET), MPI_File_seek_shared(file, 0, MPI_SEEK_SET);                             \
  MPI_File_##verb(file, data, 1, INT, &status), MPI_File_##verb##_at(file, 0, data, 1, INT, &status);            \
  MPI_File_##verb##_shared(file, data, 1, INT, &status), MPI_File_##verb##_ordered(file, data, 1, INT, &status); \
  MPI_File_##verb##_all(file, data, 1, INT, &status), MPI_File_##verb##_at_all(file, 0, data, 1, INT, &status);  \
  LATER(File_i##verb, file, data, 1, INT), LATER(File_i##verb##_at, file, 0, data, 1, INT);                      \
  LATER(File_i##verb##_all, file, data, 1, INT), LATER(File_i##verb##_at_all, file, 0, data, 1, INT);            \
  LATER(File_i##verb##_shared, file, data, 1, INT);                                                              \
  MPI_File_##verb##_all_begin(file, data, 1, INT), MPI_File_##verb##_all_end(file, data, &status);               \
  MPI_File_##verb##_at_all_begin(file, 0, data, 1, INT), MPI_File_##verb##_at_all_end(file, data, &status);      \
  MPI_File_##verb##_ordered_begin(file, data, 1, INT), MPI_File_##verb##_ordered_end(file, data, &status)

static void files(void) {
  int seven = 7;
  MPI_File file;
  MPI_File_open(ALL, "every.dat", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_set_size(file, 64), MPI_File_preallocate(file, 128);
  MPI_File_set_view(file, 0, INT, INT, "native", MPI_INFO_NULL);
  FILE_CALLS(write, &seven);
  MPI_File_sync(file), MPI_Barrier(ALL), MPI_File_sync(file);
  FILE_CALLS(read, &seven);
  NOW(File_read_at, file, 0, in, 1, INT, &status);
  MPI_File_close(&file);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(ALL, &rank);
  other = 1 - rank;
  collectives(), topologies(), sends(), windows(), files();
  MPI_Allreduce(MPI_IN_PLACE, &checksum, 1, MPI_UNSIGNED_LONG, MPI_BXOR, ALL);
  if (rank == 0) printf("%lu\n", checksum);
  MPI_Finalize();
}
