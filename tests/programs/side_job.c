/* One thread's long job sets the run time. The other's short one is off the critical path. */

#include "team.h"
#include "work.h"

SEPARATE static void long_job(void) { COMPUTE(400000); }
SEPARATE static void short_job(void) { COMPUTE(70000); }

static void* run(void* argument) {
  number_of(argument) == 0 ? long_job() : short_job();
  return NULL;
}

int main(void) { run_team(2, run); }
