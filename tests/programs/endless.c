/* Says that it has started, and computes until it is ended. */
#include <stdio.h>
#include <sys/prctl.h>

#include "work.h"

int main(void) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  puts("started");
  fflush(stdout);
  for (;;) COMPUTE(1000);
}
