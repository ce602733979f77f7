/* Stages in a row. With spell=N, each stage is slow for N items and quick for the next N, in turn with its neighbours.
 */

#include "members.h"

static int stages, items;

static inline double time_of(int stage, int item) {
  const int spell = whole_option("spell", 0);
  const double phase = spell == 0 ? 1 : (item / spell + stage) % 2 ? 1.8 : 0.2;
  return varied(option("item", 3), item * stages + stage) * phase *
         (stage == whole_option("slow", -1) ? option("factor", 1) : 1);
}

SEPARATE static void read_item(int item) { SPEND(time_of(0, item)); }
SEPARATE static void filter_item(int stage, int item) { SPEND(time_of(stage, item)); }
SEPARATE static void write_item(int item) { SPEND(time_of(stages - 1, item)); }

#ifdef _OPENMP
static void run(void) {
  static char data[4096];
  static char order[3];
  (void)data, (void)order;
  stages = 3;
#pragma omp parallel num_threads(4)
#pragma omp single
  for (int item = 0; item < items; ++item) {
#pragma omp task depend(inout : order[0]) depend(out : data[item]) firstprivate(item)
    read_item(item);
#pragma omp task depend(inout : order[1], data[item]) firstprivate(item)
    filter_item(1, item);
#pragma omp task depend(inout : order[2]) depend(in : data[item]) firstprivate(item)
    write_item(item);
  }
}
#else
static void member(int stage) {
  for (int item = 0; item < items; ++item) {
    if (stage == 0) {
      read_item(item);
      give(0, 1, item);
    } else if (stage == stages - 1) {
      write_item(take(stage - 1, stage));
    } else {
      filter_item(stage, take(stage - 1, stage));
      give(stage, stage + 1, item);
    }
  }
}

static void run(void) { run_members(stages, member); }
#endif

int main(int count, char** words) {
  (void)count;
  read_options(words);
  stages = whole_option("members", 3);
  items = whole_option("items", 100);
  run();
}
