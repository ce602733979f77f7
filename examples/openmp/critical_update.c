/* Each item is scored inside the critical section, though only adding it to the total needs to be. */

#include "work.h"

static long total;

SEPARATE static void score(void) { COMPUTE(300); /* planted: lock_contention in score */ }

SEPARATE static void fetch(void) { COMPUTE(100); }

int main(void) {
#pragma omp parallel for num_threads(2)
  for (int item = 0; item < 2400; ++item) {
    fetch();
    if (FIXED) score();
#pragma omp critical(tally)
    {
      if (!FIXED) score();
      ++total;
    }
  }
  return total == 2400 ? 0 : 1;
}
