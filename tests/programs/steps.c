/* steps COUNT MILLISECONDS [LATE]: two threads sleep between barriers. From step LATE on, one also does extra work. */

#include <stdlib.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static pthread_barrier_t both;
static long count, milliseconds, late;

SEPARATE static void extra_work(void) { COMPUTE(6000); }

static void* run(void* argument) {
  for (long step = 0; step < count; ++step) {
    usleep(milliseconds * 1000);
    if (step >= late && number_of(argument) == 1) extra_work();
    pthread_barrier_wait(&both);
  }
  return NULL;
}

int main(int given, char** words) {
  count = strtol(words[1], NULL, 10);
  milliseconds = strtol(words[2], NULL, 10);
  late = given > 3 ? strtol(words[3], NULL, 10) : count;
  pthread_barrier_init(&both, NULL, 2);
  run_team(2, run);
}
