/* The calls that MPI 4 added, on two ranks, as far as the library has them. It prints a checksum of all that arrived.
   Then, in each CASE, one rank comes late to one kind of call, so the other waits there. */
#include <pthread.h>
#include <stdio.h>

#include "mpi/job.h"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_PARTITIONS 1
#define INIT(name) MPI_##name##_init
#else
#include <mpi-ext.h>
#define INIT(name) MPIX_##name##_init
#endif

#define ALL MPI_COMM_WORLD
#define INT MPI_INT
#define WAIT MPI_Wait(&request, MPI_STATUS_IGNORE)

static int rank, other, in[8], out[8];
static unsigned long checksum;
static MPI_Request request;
static MPI_Comm line;
static const int ones[2] = {1, 1}, at[2] = {0, 1}, at_bytes[2] = {0, 4};
static const MPI_Aint far_bytes[2] = {0, 4};

static void check(void) {
  for (int i = 0; i < 8; ++i) checksum = checksum * 31 + in[i], out[i] += i + rank;
}

/* A macro, so that each case waits at a site of its own. */
#define USE_TWICE() MPI_Start(&request), WAIT, check(), MPI_Start(&request), WAIT, check(), MPI_Request_free(&request)

#define WITH_COUNTS(CALL)                                    \
  CALL(Bcast, in, 1, INT, 1, ALL);                           \
  CALL(Scatter, out, 1, INT, in, 1, INT, 0, ALL);            \
  CALL(Reduce, out, in, 2, INT, MPI_SUM, 0, ALL);            \
  CALL(Gather, out, 1, INT, in, 1, INT, 1, ALL);             \
  CALL(Allreduce, out, in, 3, INT, MPI_MAX, ALL);            \
  CALL(Allgather, out, 1, INT, in, 1, INT, ALL);             \
  CALL(Alltoall, out, 1, INT, in, 1, INT, ALL);              \
  CALL(Reduce_scatter_block, out, in, 1, INT, MPI_SUM, ALL); \
  CALL(Scan, out, in, 1, INT, MPI_SUM, ALL);                 \
  CALL(Exscan, out, in + 7, 1, INT, MPI_SUM, ALL);           \
  CALL(Neighbor_allgather, out, 1, INT, in, 1, INT, line);   \
  CALL(Neighbor_alltoall, out, 1, INT, in, 1, INT, line)

#define WITH_ARRAYS(CALL, counts, places, bytes)                                     \
  CALL(Scatterv, out, counts, places, INT, in, 1, INT, 1, ALL);                      \
  CALL(Gatherv, out, 1, INT, in, counts, places, INT, 0, ALL);                       \
  CALL(Allgatherv, out, 1, INT, in, counts, places, INT, ALL);                       \
  CALL(Alltoallv, out, counts, places, INT, in, counts, places, INT, ALL);           \
  CALL(Alltoallw, out, counts, bytes, types, in, counts, bytes, types, ALL);         \
  CALL(Reduce_scatter, out, in, counts, INT, MPI_SUM, ALL);                          \
  CALL(Neighbor_allgatherv, out, 1, INT, in, counts, places, INT, line);             \
  CALL(Neighbor_alltoallv, out, counts, places, INT, in, counts, places, INT, line); \
  CALL(Neighbor_alltoallw, out, counts, far_bytes, types, in, counts, far_bytes, types, line)

#define PERSISTENT(name, ...) INIT(name)(__VA_ARGS__, MPI_INFO_NULL, &request), USE_TWICE()
#define LARGE(name, ...) \
  MPI_##name##_c(__VA_ARGS__), check(), MPI_##name##_init_c(__VA_ARGS__, MPI_INFO_NULL, &request), USE_TWICE()

#if MPI_VERSION >= 4
static const MPI_Count large_ones[2] = {1, 1};
static const MPI_Aint far[2] = {0, 1};
#endif

static void every_collective(void) {
  const MPI_Datatype types[2] = {INT, INT};
  PERSISTENT(Barrier, ALL);
  WITH_COUNTS(PERSISTENT);
  WITH_ARRAYS(PERSISTENT, ones, at, at_bytes);
#if MPI_VERSION >= 4
  WITH_COUNTS(LARGE);
  WITH_ARRAYS(LARGE, large_ones, far, far_bytes);
#endif
}

SEPARATE static void dawdle(int late) {
  MPI_Barrier(ALL);
  if (rank == late) OCCUPY(100000);
}

/* Each name starts with the kind of wait that it must give. */
#define CASE(name, ...) \
  SEPARATE static void name(void) { __VA_ARGS__; }
#define START_LATE(late, name, ...) INIT(name)(__VA_ARGS__, MPI_INFO_NULL, &request), dawdle(late), USE_TWICE()

CASE(barrier_persistent, START_LATE(0, Barrier, ALL))
CASE(all_to_all_persistent, START_LATE(1, Allreduce, out, in, 1, INT, MPI_SUM, ALL))
CASE(all_to_all_persistent_neighbours, START_LATE(0, Neighbor_allgather, out, 1, INT, in, 1, INT, line))
CASE(late_broadcast_persistent, START_LATE(1, Bcast, in, 1, INT, 1, ALL))
CASE(early_reduce_persistent, START_LATE(0, Reduce, out, in, 1, INT, MPI_SUM, 1, ALL))
CASE(early_scan_persistent, START_LATE(0, Scan, out, in, 1, INT, MPI_SUM, ALL))

/* The ranks start two collectives in opposite orders, and only the broadcast is late. */
static void start_crosswise(void) {
  MPI_Request both[2];
  INIT(Reduce)(out, in, 1, INT, MPI_SUM, 0, ALL, MPI_INFO_NULL, &both[0]);
  INIT(Bcast)(in + 4, 1, INT, 0, ALL, MPI_INFO_NULL, &both[1]);
  MPI_Start(&both[rank]);
  dawdle(0);
  MPI_Start(&both[other]);
  MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
  MPI_Request_free(&both[0]), MPI_Request_free(&both[1]);
}
CASE(late_broadcast_crosswise, start_crosswise())

#ifdef HAS_PARTITIONS
static void* make_rest_ready(void* unused) {
  MPI_Pready_range(1, 2, request);
  MPI_Pready_list(1, (int[]){3}, request);
  return unused;
}

/* The send is started in time, and it is its last partitions that are late. */
static void send_partitions(int polls) {
  if (rank == 0) MPI_Psend_init(out, 4, 2, INT, 1, 7, ALL, MPI_INFO_NULL, &request);
  if (rank == 1) MPI_Precv_init(in, 4, 2, INT, 0, 7, ALL, MPI_INFO_NULL, &request);
  for (int round = 0; round < 2; ++round) {
    MPI_Start(&request);
    if (rank == 0) MPI_Pready(0, request);
    dawdle(0);
    pthread_t thread;
    if (rank == 0) pthread_create(&thread, NULL, make_rest_ready, NULL), pthread_join(thread, NULL);
    for (int is_there = rank == 0 || !polls; !is_there;) MPI_Parrived(request, 3, &is_there);
    WAIT, check();
  }
  MPI_Request_free(&request);
}

static void make_communicators(void) {
  MPI_Comm made[3];
  MPI_Group world, own, others;
  MPI_Comm_group(ALL, &world);
  MPI_Group_incl(world, 1, &rank, &own);
  MPI_Group_incl(world, 1, &other, &others);
  MPI_Comm_idup_with_info(ALL, MPI_INFO_NULL, &made[0], &request), WAIT;
  MPI_Comm_create_from_group(world, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made[1]);
  MPI_Intercomm_create_from_groups(own, 0, others, 0, "pair", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made[2]);
  for (int i = 0; i < 3; ++i) {
    const int peer = i == 2 ? 0 : other;
    MPI_Isendrecv_replace(in, 1, INT, peer, i, peer, i, made[i], &request), WAIT, check();
  }
}

CASE(late_sender_partitions, send_partitions(0))
CASE(late_sender_one_partition, send_partitions(1))
CASE(late_sender_exchange, dawdle(1), MPI_Isendrecv(out, 1, INT, other, 0, in, 1, INT, other, 0, ALL, &request), WAIT)
#endif

#if MPI_VERSION >= 4
CASE(all_to_all_large, dawdle(0), MPI_Allgatherv_c(out, 1, INT, in, large_ones, far, INT, ALL))
CASE(early_reduce_large, dawdle(0), MPI_Igatherv_c(out, 1, INT, in, large_ones, far, INT, 1, ALL, &request), WAIT)
#endif

#define RUN(name) name(), rank == 0 ? puts(#name) : 0

int main(void) {
  int provided = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(ALL, &rank);
  other = 1 - rank;
  MPI_Cart_create(ALL, 1, (int[]){2}, (int[]){0}, 0, &line);
  every_collective();
  RUN(barrier_persistent), RUN(all_to_all_persistent), RUN(all_to_all_persistent_neighbours);
  RUN(late_broadcast_persistent), RUN(early_reduce_persistent), RUN(early_scan_persistent);
  RUN(late_broadcast_crosswise);
#ifdef HAS_PARTITIONS
  make_communicators();
  RUN(late_sender_partitions), RUN(late_sender_one_partition), RUN(late_sender_exchange);
#endif
#if MPI_VERSION >= 4
  RUN(all_to_all_large), RUN(early_reduce_large);
#endif
  unsigned long sum = 0;
  MPI_Reduce(&checksum, &sum, 1, MPI_UNSIGNED_LONG, MPI_SUM, 0, ALL);
  if (rank == 0) printf("%lu\n", sum);
  MPI_Finalize();
}
