/* A writer waits out a time limit before each write, while another thread waits for it. */

#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

enum { batches = 5, writes = 8 };

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t refilled = PTHREAD_COND_INITIALIZER;
static pthread_cond_t flushed = PTHREAD_COND_INITIALIZER;
static int flushes;

SEPARATE static void await_quota(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  const long nanoseconds = now.tv_nsec + 15000000;
  pthread_mutex_lock(&guard);
  pthread_cond_timedwait(&refilled, &guard,
                         &(struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000});
  pthread_cond_signal(&refilled);
  pthread_mutex_unlock(&guard);
}

static void* flush_or_wait(void* argument) {
  const int file = open("table", O_WRONLY | O_CREAT, 0600);
  for (int batch = 1; batch <= batches; ++batch) {
    for (int part = 0; part < writes && number_of(argument) == 0; ++part) {
      COMPUTE(500);
      await_quota();
      if (write(file, &part, sizeof part) < 0) abort();
    }
    pthread_mutex_lock(&guard);
    flushes += number_of(argument) == 0;
    pthread_cond_signal(&flushed);
    while (flushes < batch) pthread_cond_wait(&flushed, &guard);
    pthread_mutex_unlock(&guard);
  }
  return NULL;
}

int main(void) { run_team(2, flush_or_wait); }
