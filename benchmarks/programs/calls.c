/* Prints the nanoseconds that one call of a tiny function takes, in each of several batches after a pause. */

#include <stdio.h>
#include <unistd.h>

#include "steering/clock.h"
#include "work.h"

SEPARATE unsigned tiny(unsigned value) {
  __asm__ volatile("" : "+r"(value));
  return value * 3 + 1;
}

int main(void) {
  enum { batches = 21, calls = 200000 };
  double times[batches];
  unsigned value = 0;
  usleep(200000);
  for (int batch = 0; batch < batches; ++batch) {
    const double begin = seconds_now();
    for (int i = 0; i < calls; ++i) value = tiny(value);
    times[batch] = (seconds_now() - begin) * 1e9 / calls;
  }
  for (int batch = 0; batch < batches; ++batch) printf("%g\n", times[batch]);
}
