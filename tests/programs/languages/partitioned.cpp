// oneTBB's static partitioner gives one thread the long half of a loop.

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include "work.h"

namespace {

SEPARATE void solve_row(int row) { COMPUTE(row < 20 ? 150 : 1200); }

}  // namespace

int main() {
  tbb::task_arena(2).execute([] {
    for (int step = 0; step < 25; ++step) tbb::parallel_for(0, 40, solve_row, tbb::static_partitioner());
  });
}
