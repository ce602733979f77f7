/* Each thread takes a lock of its own very often. That costs next to nothing, unless every taking is traced. */

#include "team.h"
#include "work.h"

static pthread_barrier_t both;

static void* run(void* argument) {
  (void)argument;
  pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
  for (int step = 0; step < 100; ++step) {
    for (int i = 0; i < 5000; ++i) {
      pthread_mutex_lock(&own);
      COMPUTE(0.15);
      pthread_mutex_unlock(&own);
    }
    pthread_barrier_wait(&both);
  }
  return NULL;
}

int main(void) {
  pthread_barrier_init(&both, NULL, 2);
  run_team(2, run);
}
