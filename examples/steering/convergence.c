/* Heat flows along a rod, by implicit time steps. Each step's equations are relaxed until they change by less than
   `tolerance`, which is far finer than the step's own error. */

#include <math.h>

#include "clock.h"
#include "work.h"

enum { points = 400 };
double tolerance = 1e-13;
static double heat[points], before[points];

SEPARATE static double relax(void) {
  double change = 0;
  for (int i = 1; i + 1 < points; ++i) {
    const double next = (before[i] + 4 * (heat[i - 1] + heat[i + 1])) / 9;
    if (fabs(next - heat[i]) > change) change = fabs(next - heat[i]);
    heat[i] = next;
  }
  return change;
}

SEPARATE void time_step(long step) {
  heat[0] = (double)(step % 64) / 64;
  for (int i = 0; i < points; ++i) before[i] = heat[i];
  while (relax() > tolerance) continue;
}

int main(int argc, char** argv) {
  long steps = 0;
  for (const double end = deadline_from(argc, argv); seconds_now() < end || steps % 64 != 0; ++steps) time_step(steps);
  printf("%ld steps; %.3f near the end of the rod\n", steps, heat[2]);
}
