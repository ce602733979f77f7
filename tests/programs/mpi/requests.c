/* Every way to send, receive and complete a message, on three ranks. It prints what arrived, and how many messages
   were sent. */
#include <stdio.h>

#include "mpi/job.h"

static int rank, next, before, sent;
static long received;

static void wildcards(MPI_Comm all) {
  int value = rank;
  for (int tag = 0; tag < 4 && rank != 0; ++tag, ++sent) MPI_Send(&value, 1, MPI_INT, 0, tag, all);
  for (int i = 0; i < 4 && rank == 0; ++i) {
    MPI_Request request;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, all, MPI_STATUS_IGNORE);
    received += value;
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, all, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    received += value;
  }
}

static void complete(int way, int count, MPI_Request* requests) {
  int indices[80];
  int flag = 0;
  for (int done = 0, some = 0; done < count; done += some) {
    if (way == 0) MPI_Waitall(some = count, requests, MPI_STATUSES_IGNORE);
    if (way == 1) MPI_Waitany(count, requests, indices, MPI_STATUS_IGNORE), some = 1;
    if (way == 2) MPI_Waitsome(count, requests, &some, indices, MPI_STATUSES_IGNORE);
    if (way == 3) MPI_Testall(count, requests, &flag, MPI_STATUSES_IGNORE), some = flag ? count : 0;
    if (way == 4) MPI_Testany(count, requests, indices, &some, MPI_STATUS_IGNORE);
    if (way == 5) MPI_Testsome(count, requests, &some, indices, MPI_STATUSES_IGNORE);
    if (way == 6) MPI_Test(&requests[done], &some, MPI_STATUS_IGNORE);
  }
}

/* Open MPI gives all of these small sends one handle. */
static void many_at_once(MPI_Comm all) {
  for (int way = 0; way < 7; ++way) {
    int values[40];
    MPI_Request requests[81] = {[80] = MPI_REQUEST_NULL};
    for (int i = 0; i < 40; ++i, ++sent) {
      MPI_Irecv(&values[i], 1, MPI_INT, i % 2 ? before : MPI_ANY_SOURCE, way, all, &requests[i]);
      MPI_Isend(&rank, 1, MPI_INT, next, way, all, &requests[40 + i]);
    }
    complete(way, 80, requests);
    MPI_Waitall(81, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 40; ++i) received += values[i];
  }
}

static void odd_requests(MPI_Comm all) {
  int value = 0;
  int was_cancelled = 0;
  MPI_Request requests[2];
  MPI_Status status;
  MPI_Irecv(&value, 1, MPI_INT, before, 7, all, requests);
  MPI_Cancel(requests);
  MPI_Wait(requests, &status);
  MPI_Test_cancelled(&status, &was_cancelled);
  MPI_Barrier(all);
  MPI_Isend(&rank, 1, MPI_INT, next, 7, all, requests), ++sent;
  MPI_Request_free(requests);
  MPI_Recv(&value, 1, MPI_INT, before, 7, all, &status);
  received += value + was_cancelled + status.MPI_SOURCE;

  MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, all);
  MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, all, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);

  MPI_Recv_init(&value, 1, MPI_INT, MPI_ANY_SOURCE, 8, all, &requests[0]);
  MPI_Ssend_init(&rank, 1, MPI_INT, next, 8, all, &requests[1]);
  for (int round = 0; round < 4; ++round, ++sent) {
    if (round % 2) MPI_Startall(2, requests);
    if (round % 2 == 0) MPI_Start(&requests[0]), MPI_Start(&requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    received += value;
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

static void probes(MPI_Comm all) {
  static char buffer[4096];
  int value = 0;
  int found = 0;
  MPI_Message message;
  MPI_Request request;
  MPI_Buffer_attach(buffer, sizeof buffer);
  for (int i = 0; i < 4; ++i, ++sent) MPI_Bsend(&rank, 1, MPI_INT, next, 9, all);
  MPI_Probe(MPI_ANY_SOURCE, 9, all, MPI_STATUS_IGNORE);
  MPI_Recv(&value, 1, MPI_INT, before, 9, all, MPI_STATUS_IGNORE);
  while (!found) MPI_Iprobe(before, MPI_ANY_TAG, all, &found, MPI_STATUS_IGNORE);
  MPI_Recv(&value, 1, MPI_INT, before, 9, all, MPI_STATUS_IGNORE);
  MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, all, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
  for (found = 0; !found;) MPI_Improbe(before, 9, all, &found, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(&value, 1, MPI_INT, &message, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 10, MPI_ANY_SOURCE, 10, all, MPI_STATUS_IGNORE), ++sent;
  received += value;
}

static void communicators(MPI_Comm all) {
  int value = 0;
  int own = 0;
  MPI_Comm made[5];
  MPI_Request request;
  MPI_Comm_split(all, 0, -rank, &made[0]);
  MPI_Comm_idup(made[0], &made[1], &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_split(all, rank == 0, rank, &made[2]);
  MPI_Intercomm_create(made[2], 0, all, rank == 0 ? 1 : 0, 11, &made[3]);
  MPI_Intercomm_merge(made[3], rank == 0, &made[4]);
  for (int i = 0; i < 5; i += i == 1 ? 3 : 1, ++sent) {
    MPI_Comm_rank(made[i], &own);
    MPI_Sendrecv(&rank, 1, MPI_INT, (own + 1) % 3, 0, &value, 1, MPI_INT, (own + 2) % 3, 0, made[i], MPI_STATUS_IGNORE);
    received += value;
  }
  if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 0, made[3]), ++sent;
  if (rank == 2) MPI_Recv(&value, 1, MPI_INT, 0, 0, made[3], MPI_STATUS_IGNORE);
  MPI_Bcast(&value, 1, MPI_INT, rank == 0 ? 1 : (rank == 2 ? MPI_ROOT : MPI_PROC_NULL), made[3]);
  MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE), ++sent;
  for (int i = 0; i < 5; ++i) MPI_Comm_free(&made[i]);
}

int main(void) {
  rank = start_job();
  next = (rank + 1) % 3;
  before = (rank + 2) % 3;
  void (*const parts[])(MPI_Comm) = {wildcards, many_at_once, odd_requests, probes, communicators};
  for (int i = 0; i < 5; ++i) {
    MPI_Comm all;
    MPI_Comm_dup(MPI_COMM_WORLD, &all);
    parts[i](all);
    MPI_Comm_free(&all);
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  received += MPI_Send(&rank, 1, MPI_DATATYPE_NULL, 99, 0, MPI_COMM_WORLD) != MPI_SUCCESS;
  MPI_Allreduce(MPI_IN_PLACE, &sent, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &received, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%d %ld\n", sent, received);
  MPI_Finalize();
}
