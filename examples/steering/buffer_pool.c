/* A server keeps `pool_pages` pages in memory, and reads the others from a slow disk. A larger pool misses less often,
   but takes longer to search. The program knows nothing of Culprit. */

#include "clock.h"
#include "work.h"

enum { most_pages = 1024, hot_pages = 200 };
volatile int pool_pages = 8;
static int pool[most_pages];

SEPARATE static void read_from_disk(void) { nanosleep(&(struct timespec){0, 100000}, NULL); }

SEPARATE void serve(int page) {
  const int size = pool_pages;
  COMPUTE(5 + 0.1 * size);
  if (pool[page % size] == page + 1) return;
  read_from_disk();
  pool[page % size] = page + 1;
}

int main(int argc, char** argv) {
  long requests = 0;
  unsigned dice = 1;
  for (const double end = deadline_from(argc, argv); seconds_now() < end; ++requests) {
    dice = dice * 1664525 + 1013904223;
    serve((int)(dice >> 16U) % hot_pages);
  }
  printf("%ld steps\n", requests);
}
