/* Each thread adds into its own element of an array on the stack. The fix leaves a cache line between the elements. */

#include <omp.h>

#include "work.h"

enum { stride = FIXED ? 8 : 1 };

SEPARATE static long integrate(void) {
  _Alignas(64) long sums[2 * stride] = {0};
#pragma omp parallel num_threads(2)
  {
    long* own = &sums[omp_get_thread_num() * stride];
    for (int i = 0; i < 45000000; ++i) {
      __atomic_fetch_add(own, i % 3, __ATOMIC_RELAXED); /* planted: false_sharing in integrate */
    }
  }
  return sums[0] + sums[stride];
}

int main(void) { return integrate() == 0; }
