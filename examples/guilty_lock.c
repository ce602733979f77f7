/* Each thread takes its own statistics lock two hundred times as often as the cache's lock, and never waits for it.
   The fix compresses the entry before it takes the cache's lock. */

#include "team.h"
#include "work.h"

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
  _Alignas(128) pthread_mutex_t lock;
  long requests;
} statistics[2] = {{PTHREAD_MUTEX_INITIALIZER, 0}, {PTHREAD_MUTEX_INITIALIZER, 0}};

SEPARATE static void count_request(int me) {
  pthread_mutex_lock(&statistics[me].lock);
  ++statistics[me].requests;
  COMPUTE(1);
  pthread_mutex_unlock(&statistics[me].lock);
}

SEPARATE static void compress_entry(void) { COMPUTE(1000); /* planted: lock_contention in compress_entry */ }

static void* serve(void* argument) {
  for (int batch = 0; batch < 250; ++batch) {
    for (int request = 0; request < 200; ++request) count_request(number_of(argument));
    if (FIXED) compress_entry();
    pthread_mutex_lock(&cache_lock);
    if (!FIXED) compress_entry();
    pthread_mutex_unlock(&cache_lock);
  }
  return NULL;
}

int main(void) { run_team(2, serve); }
