/* The threads' seeds lie side by side, and only libc writes to them. */

#include <stdlib.h>

#include "team.h"
#include "work.h"

static _Alignas(64) unsigned seeds[2];

SEPARATE static void* draw_samples(void* argument) {
  unsigned* seed = &seeds[number_of(argument)];
  for (int sample = 0; sample < 60000000; ++sample) rand_r(seed);
  return NULL;
}

int main(void) { run_team(2, draw_samples); }
