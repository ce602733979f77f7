/* Two teams on the host, one of which has five times the work. */
#include "work.h"

SEPARATE static void fill_block(int microseconds) { COMPUTE(microseconds); }

int main(void) {
  for (int step = 0; step < 10; ++step) {
#pragma omp teams distribute num_teams(2)
    for (int block = 0; block < 2; ++block) fill_block(block == 1 ? 40000 : 8000);
  }
}
