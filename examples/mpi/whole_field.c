/* ranks: 2. The whole field is broadcast in each step, though only its edge is needed. */

#include "job.h"

enum { values = 4000000, edge = 2000 };
static double field[values];

SEPARATE static void share_field(int root) {
  const int count = FIXED ? edge : values;
  MPI_Bcast(field, count, MPI_DOUBLE, root, MPI_COMM_WORLD); /* planted: communication in share_field */
}

SEPARATE static void update(void) { COMPUTE(4000); }

int main(void) {
  start_job();
  for (int i = 0; i < values; ++i) field[i] = i;
  for (int step = 0; step < 100; ++step) {
    update();
    share_field(step % 2);
  }
  MPI_Finalize();
}
