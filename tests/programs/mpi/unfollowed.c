/* Jobs that spend their time where the argument says: mostly in MPI calls that have no wrapper or no known partner. */
#include <pthread.h>
#include <string.h>

#include "mpi/job.h"

static double values[1 << 16], sums[1 << 16];

SEPARATE static void assemble(int rank) { COMPUTE(rank == 0 ? 40000 : 4000); }

// NOLINTBEGIN(misc-unused-parameters): MPI sets the callbacks' signatures.
SEPARATE static void combine(void* in, void* out, int* count, MPI_Datatype* type) { COMPUTE(40000); }

static int query(void* state, MPI_Status* status) { return MPI_SUCCESS; }
static int release(void* state) { return MPI_SUCCESS; }
static int cancel(void* state, int is_complete) { return MPI_SUCCESS; }
// NOLINTEND(misc-unused-parameters)

static void* complete_later(void* request) {
  OCCUPY(40000);
  MPI_Grequest_complete(*(MPI_Request*)request);
  return NULL;
}

static void wait_for_own_request(void) {
  MPI_Request request;
  pthread_t thread;
  MPI_Grequest_start(query, release, cancel, NULL, &request);
  MPI_Request copy = request;
  pthread_create(&thread, NULL, complete_later, (void*)&copy);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  pthread_join(thread, NULL);
}

/* Detaching the buffer waits until the other rank has taken the message. */
static void send_and_detach(int rank) {
  static char room[sizeof values + MPI_BSEND_OVERHEAD];
  void* address = NULL;
  int size = 0;
  if (rank == 0) {
    MPI_Recv(sums, 1 << 16, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return;
  }
  MPI_Buffer_attach(room, sizeof room);
  MPI_Bsend(values, 1 << 16, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  MPI_Buffer_detach((void*)&address, &size);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static int run_session(void) {
  MPI_Session session;
  MPI_Group group;
  MPI_Comm all;
  int rank = 0;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
  MPI_Comm_rank(all, &rank);
  for (int step = 0; step < 15; ++step) assemble(rank), MPI_Barrier(all);
  MPI_Group_free(&group);
  MPI_Comm_free(&all);
  return MPI_Session_finalize(&session);
}
#else
static int run_session(void) { return 1; }
#endif

int main(int count, char** words) {
  const char* way = count > 1 ? words[1] : "";
  if (strcmp(way, "session") == 0) return run_session();
  int rank = 0;
  int provided = 0;
  MPI_Op own;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Op_create(combine, 1, &own);
  for (int step = 0; step < 15; ++step) {
    if (strcmp(way, "detach") == 0) assemble(rank), send_and_detach(rank);
    if (strcmp(way, "request") == 0) wait_for_own_request();
    if (strcmp(way, "operator") == 0) MPI_Reduce_local(values, sums, 1, MPI_DOUBLE, own);
    if (strcmp(way, "barrier") == 0) assemble(rank), MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
