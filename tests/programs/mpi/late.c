/* In each function one of two ranks comes late to one kind of call, so the other waits there. */
#include "mpi/job.h"

#define ALL MPI_COMM_WORLD
static int rank;
static int in[4];
static int out[4];
static MPI_Win window;
static MPI_Group partner;
static MPI_Request request;

SEPARATE static void dawdle(int late) {
  MPI_Barrier(ALL);
  if (rank == late) OCCUPY(60000);
}

#define CASE(name, late, ...)       \
  SEPARATE static void name(void) { \
    dawdle(late);                   \
    __VA_ARGS__;                    \
  }
#define WAIT MPI_Wait(&request, MPI_STATUS_IGNORE)

static const int ones[2] = {1, 1};
static const int offsets[2] = {0, 1};
static MPI_Comm line;

static void pass_on(int (*send)(const void*, int, MPI_Datatype, int, int, MPI_Comm)) {
  if (rank == 0) send(out, 1, MPI_INT, 1, 0, ALL);
  if (rank == 1) MPI_Recv(in, 1, MPI_INT, 0, 0, ALL, MPI_STATUS_IGNORE);
}

static void poll_for(int pause) {
  int found = rank == 0;
  if (rank == 0) MPI_Send(out, 1, MPI_INT, 1, 0, ALL);
  if (rank == 1) MPI_Irecv(in, 1, MPI_INT, 0, 0, ALL, &request);
  while (!found) {
    if (pause) OCCUPY(500), MPI_Testall(1, &request, &found, MPI_STATUSES_IGNORE);
    if (!pause) MPI_Test(&request, &found, MPI_STATUS_IGNORE);
  }
}

static void probe(void) {
  if (rank == 1) MPI_Probe(0, 0, ALL, MPI_STATUS_IGNORE);
  pass_on(MPI_Send);
}

static void epoch(void) {
  if (rank == 0)
    MPI_Win_start(partner, 0, window), MPI_Put(out, 1, MPI_INT, 1, 0, 1, MPI_INT, window), MPI_Win_complete(window);
  if (rank == 1) MPI_Win_post(partner, 0, window), MPI_Win_wait(window);
}

static void write_together(void) {
  MPI_File file;
  MPI_File_open(ALL, "shared.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, rank * 4, out, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_iwrite_at(file, 8 + rank * 4, out, 1, MPI_INT, &request), WAIT;
  MPI_File_close(&file);
}

/* Each name starts with the kind of wait that it must give. */
CASE(late_sender_receive, 0, pass_on(MPI_Send))
CASE(late_sender_probe, 0, probe())
CASE(late_sender_polling, 0, poll_for(0))
CASE(late_sender_napping, 0, poll_for(1))
CASE(late_receiver_synchronous, 1, pass_on(MPI_Ssend))
CASE(barrier_blocking, 0, MPI_Barrier(ALL))
CASE(barrier_nonblocking, 1, MPI_Ibarrier(ALL, &request), WAIT)
CASE(all_to_all_reduce, 0, MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, ALL))
CASE(all_to_all_varying, 1, MPI_Ialltoallv(out, ones, offsets, MPI_INT, in, ones, offsets, MPI_INT, ALL, &request),
     WAIT)
CASE(all_to_all_neighbours, 0, MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, line))
CASE(all_to_all_file, 1, write_together())
CASE(late_broadcast_blocking, 1, MPI_Bcast(in, 1, MPI_INT, 1, ALL))
CASE(late_broadcast_scatter, 0, MPI_Iscatter(out, 1, MPI_INT, in, 1, MPI_INT, 0, ALL, &request), WAIT)
CASE(early_reduce_gather, 1,
     MPI_Gather(rank == 0 ? MPI_IN_PLACE : out, 1, rank == 0 ? MPI_DATATYPE_NULL : MPI_INT, in, 1, MPI_INT, 0, ALL))
CASE(early_scan_sum, 0, MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, ALL))
CASE(one_sided_fence, 0, MPI_Win_fence(MPI_MODE_NOSUCCEED, window))
CASE(one_sided_origin, 0, epoch())
CASE(one_sided_target, 1, epoch())

SEPARATE static void one_sided_lock(void) {
  if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  dawdle(0);
  if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window), MPI_Get(in, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_unlock(0, window);
}

int main(void) {
  rank = start_job();
  const int other = 1 - rank;
  int* memory = NULL;
  MPI_Group world;
  MPI_Cart_create(ALL, 1, (int[]){2}, (int[]){0}, 0, &line);
  MPI_Win_allocate(16, 4, MPI_INFO_NULL, ALL, (void*)&memory, &window);
  MPI_Comm_group(ALL, &world);
  MPI_Group_incl(world, 1, &other, &partner);
  void (*const cases[])(void) = {
      late_sender_receive,       late_sender_probe,     late_sender_polling, late_sender_napping,
      late_receiver_synchronous, barrier_blocking,      barrier_nonblocking, all_to_all_reduce,
      all_to_all_varying,        all_to_all_neighbours, all_to_all_file,     late_broadcast_blocking,
      late_broadcast_scatter,    early_reduce_gather,   early_scan_sum,      one_sided_fence,
      one_sided_origin,          one_sided_target,      one_sided_lock};
  for (unsigned i = 0; i < sizeof cases / sizeof *cases; ++i) cases[i]();
  MPI_Win_free(&window);
  dawdle(0);
  MPI_Finalize();
}
