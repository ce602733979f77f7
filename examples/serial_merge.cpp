// Between two barriers, one thread merges everyone's results. The fix lets each merge half.

#include <barrier>
#include <thread>

#include "work.h"

namespace {

std::barrier phase_done(2);

SEPARATE void merge_results(int parts) {
  COMPUTE(parts * 4000);  // planted: serial_section in merge_results
}

SEPARATE void map_records() { COMPUTE(8000); }

void work(int me) {
  for (int round = 0; round < 30; ++round) {
    map_records();
    phase_done.arrive_and_wait();
    if (FIXED || me == 0) merge_results(FIXED ? 1 : 2);
    phase_done.arrive_and_wait();
  }
}

}  // namespace

int main() {
  const std::jthread other(work, 1);
  work(0);
}
