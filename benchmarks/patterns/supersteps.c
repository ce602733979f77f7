/* Steps of work between barriers or, with halo=1, between exchanges around a ring. */

#include "members.h"

static int members, steps;

SEPARATE static void update(int own, int step) {
  const int heavy = whole_option("moves", 0) ? (int)varied(1e6, step) % members : whole_option("heavy", -1);
  SPEND(varied(option("step", 5), step * members + own) * (own == heavy ? option("factor", 1) : 1));
}

#ifdef _OPENMP
static void run(void) {
  for (int step = 0; step < steps; ++step) {
#pragma omp parallel for num_threads(members) schedule(static)
    for (int own = 0; own < members; ++own) update(own, step);
  }
}
#else
static void exchange(int own) {
  const int left = (own + members - 1) % members;
  const int right = (own + 1) % members;
#ifdef OVER_MPI
  static char sent[1 << 25], received[1 << 25];
  const int bytes = whole_option("bytes", 0);
  if (bytes > 0) {
    MPI_Sendrecv(sent, bytes, MPI_CHAR, right, 1, received, bytes, MPI_CHAR, left, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
#endif
  if (!whole_option("halo", 0)) {
    meet();
    return;
  }
  give(own, left, 0);
  give(own, right, 0);
  take(left, own);
  take(right, own);
}

static void member(int own) {
  for (int step = 0; step < steps; ++step) {
    update(own, step);
    exchange(own);
  }
}

static void run(void) { run_members(members, member); }
#endif

int main(int count, char** words) {
  (void)count;
  read_options(words);
  members = whole_option("members", 4);
  steps = whole_option("steps", 50);
  run();
}
