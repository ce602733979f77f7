/* Its throughput depends on `batch`, in one of several ways, and it knows nothing of Culprit.
   knob SHAPE BEST BATCH SECONDS [LATER_BEST] prints its items a second, ten times a second. */

#include <math.h>

#include "steering/clock.h"
#include "work.h"

volatile int batch = 1;
volatile long items;

/* Microseconds for a batch. */
static double cost(int shape, double best, double size) {
  if (shape == 0) return 20 * best + 20 * size * size / best;       /* A fixed cost against a growing one. */
  if (shape == 1) return size * (size > best ? 40 : 10) + 3 * best; /* A cliff. */
  return size * 10 * (1 + fabs(size - best) / (0.3 * best));        /* A sharp peak. */
}

int main(int argc, char** argv) {
  if (argc < 5) return 2;
  const int shape = (int)strtol(argv[1], NULL, 10);
  const double begin = seconds_now();
  const double length = strtod(argv[4], NULL);
  batch = (int)strtol(argv[3], NULL, 10);
  long before = 0;
  for (double now = begin, told = begin; now < begin + length; now = seconds_now()) {
    const int size = batch;
    COMPUTE(cost(shape, strtod(argv[argc > 5 && now > begin + length / 2 ? 5 : 2], NULL), size));
    items += size;
    if ((now = seconds_now()) < told + 0.1) continue;
    printf("%.2f %d %.0f\n", now - begin, size, (double)(items - before) / (now - told));
    told = now;
    before = items;
  }
}
