/* A square array is spread over the ranks by rows or by columns. A sweep that crosses ranks sends a message for each
   line, and this program sweeps along its rows far more often than along its columns. ranks: 2 */

#include <culprit.h>
#include <mpi.h>

#include "clock.h"
#include "work.h"

enum { side = 96, row_sweeps = 16 };
enum direction { rows, columns };

enum direction spread_by = columns;
CULPRIT_KNOB(spread_by, rows, columns);

static int rank, ranks;
/* This rank's rows or columns, one after another. */
static unsigned lines[side * side];

/* Running sums. The tag of a message is the direction of its sweep. */
SEPARATE static void sweep(enum direction along, enum direction held) {
  const int own = side / ranks;
  const int is_across = along != held;
  for (int line = 0; line < (is_across ? side : own); ++line) {
    unsigned sum = 1;
    if (is_across && rank > 0) MPI_Recv(&sum, 1, MPI_UNSIGNED, rank - 1, (int)along, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < (is_across ? own : side); ++i) {
      unsigned* value = &lines[is_across ? i * side + line : line * side + i];
      *value = sum += *value;
    }
    if (is_across && rank + 1 < ranks) MPI_Send(&sum, 1, MPI_UNSIGNED, rank + 1, (int)along, MPI_COMM_WORLD);
  }
}

/* All ranks must do this in the same step. */
static void redistribute(void) {
  static unsigned whole[side * side];
  const int own = side / ranks;
  MPI_Allgather(lines, own * side, MPI_UNSIGNED, whole, own * side, MPI_UNSIGNED, MPI_COMM_WORLD);
  for (int i = 0; i < own * side; ++i) lines[i] = whole[i % side * side + rank * own + i / side];
}

SEPARATE void run_step(enum direction held) {
  for (int i = 0; i < row_sweeps; ++i) sweep(rows, held);
  sweep(columns, held);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const double end = deadline_from(argc, argv);
  enum direction held = spread_by;
  long steps = 0;
  for (int goes_on = 1; goes_on; ++steps) {
    culprit_safe_point();
    if (held != spread_by) {
      fprintf(stderr, "rank %d redistributes in step %ld\n", rank, steps + 1);
      redistribute();
    }
    run_step(held = spread_by);
    goes_on = seconds_now() < end;
    MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("%ld steps\n", steps);
  MPI_Finalize();
}
