/* Two threads do nothing but take one lock. */

#include "team.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long total;

static void* count(void* argument) {
  for (long i = 0; i < 5000000; ++i) {
    pthread_mutex_lock(&mutex);
    ++total;
    pthread_mutex_unlock(&mutex);
  }
  return argument;
}

int main(void) { run_team(2, count); }
