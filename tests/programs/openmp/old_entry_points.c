/* A region as GCC before 4.9 compiled it. */
#include <omp.h>

#include "work.h"

void GOMP_parallel_start(void (*body)(void*), void* data, unsigned threads);
void GOMP_parallel_end(void);

SEPARATE static void body(void* data) { COMPUTE(omp_get_thread_num() == 0 ? 4000 : *(int*)data); }

int main(void) {
  int most = 20000;
  for (int step = 0; step < 25; ++step) {
    GOMP_parallel_start(body, &most, 2);
    body(&most);
    GOMP_parallel_end();
  }
}
