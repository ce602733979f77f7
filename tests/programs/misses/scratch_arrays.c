/* Each time step allocates the slopes of a Runge-Kutta method and frees them. The team pays for the page faults, and
   then waits while one thread unmaps: two losses with one cause. The fix keeps the arrays. */

#include <stdlib.h>

#include "work.h"

enum { points = 400000, stages = 4, time_steps = 100 };

static double heights[points];

SEPARATE static double* new_slope(void) { return malloc(sizeof heights); /* planted: page_faults in new_slope */ }

SEPARATE static void advance(double* const* slopes) {
#pragma omp parallel for num_threads(2)
  for (int point = 0; point < points; ++point) {
    double height = heights[point];
    for (int stage = 0; stage < stages; ++stage) {
      slopes[stage][point] = 1 - height * height; /* planted: page_faults in advance */
      height += 0.01 * slopes[stage][point];
    }
    heights[point] = height;
  }
}

int main(void) {
  double* slopes[stages] = {NULL};
  for (int step = 0; step < time_steps; ++step) {
    for (int stage = 0; stage < stages && (!FIXED || step == 0); ++stage) slopes[stage] = new_slope();
    advance(slopes);
    for (int stage = 0; stage < stages && (!FIXED || step == time_steps - 1); ++stage) free(slopes[stage]);
  }
}
