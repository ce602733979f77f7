// A shock front crosses from one thread's half to the other's at each step, so the two profiles are equal although one
// thread always waits. The fix shares the front's cells.

#include <barrier>
#include <thread>

#include "work.h"

namespace solver {

SEPARATE void track_front(int cells) {
  COMPUTE(cells * 100);  // planted: load_imbalance in solver::track_front
}

SEPARATE void advect() { COMPUTE(4500); }

}  // namespace solver

int main() {
  std::barrier step_done(2);
  const auto simulate = [&](int me) {
    for (int step = 0; step < 40; ++step) {
      const int uneven_cells = step % 2 == me ? 80 : 0;
      solver::track_front(FIXED ? 40 : uneven_cells);
      solver::advect();
      step_done.arrive_and_wait();
    }
  };
  const std::jthread left(simulate, 0);
  const std::jthread right(simulate, 1);
}
