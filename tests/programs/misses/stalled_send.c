/* The solver starts to send one field of its particles to the viewer, and computes on. The library packs scattered data
   only inside MPI calls, so the viewer gets nothing until the solver waits. The fix tests the request now and then.
   ranks: 2 */

#include "mpi/job.h"

enum { particles = 20000, fields = 3, slices = 100 };

static float state[particles][fields];
static MPI_Datatype one_field;

SEPARATE static void push_slice(void) { COMPUTE(200); }

SEPARATE static void draw_picture(void) { COMPUTE(slices * 200); }

SEPARATE static void solve_and_show(void) {
  MPI_Request request;
  MPI_Isend(state, 1, one_field, 1, 0, MPI_COMM_WORLD, &request); /* planted: no_overlap in solve_and_show */
  for (int slice = 0, is_sent = !FIXED; slice < slices; ++slice) {
    if (!is_sent) MPI_Test(&request, &is_sent, MPI_STATUS_IGNORE);
    push_slice();
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void) {
  const int rank = start_job();
  MPI_Type_vector(particles, 1, fields, MPI_FLOAT, &one_field);
  MPI_Type_commit(&one_field);
  for (int picture = 0; picture < 30; ++picture) {
    if (rank == 0) solve_and_show();
    if (rank == 1) MPI_Recv(state, 1, one_field, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) draw_picture();
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
