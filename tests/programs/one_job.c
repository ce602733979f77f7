/* A job for a build tool to run. With an argument it is a long one. */

#include "work.h"

SEPARATE static void long_job(void) { COMPUTE(600000); }
SEPARATE static void short_job(void) { COMPUTE(150000); }

int main(int argc, char** argv) {
  (void)argv;
  argc > 1 ? long_job() : short_job();
}
