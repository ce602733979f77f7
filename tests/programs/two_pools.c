/* One implementation of a pool serves two: a pair of workers, and a scribe that has little to do. With POOL_ONLY or
   PROGRAM_ONLY, it is built as a library and its user. */

#include <pthread.h>
#include <unistd.h>

#include "work.h"

struct pool {
  pthread_mutex_t lock;
  pthread_cond_t has_job, is_done;
  int jobs, unfinished;
  void (*job)(void);
};

void start_pool(struct pool* pool, int threads);
void run_jobs(struct pool* pool, int jobs);

#ifndef PROGRAM_ONLY
static void* serve(void* argument) {
  struct pool* pool = argument;
  pthread_mutex_lock(&pool->lock);
  for (;;) {
    while (pool->jobs == 0) pthread_cond_wait(&pool->has_job, &pool->lock);
    --pool->jobs;
    pthread_mutex_unlock(&pool->lock);
    pool->job();
    pthread_mutex_lock(&pool->lock);
    if (--pool->unfinished == 0) pthread_cond_signal(&pool->is_done);
  }
  return NULL;
}

SEPARATE void start_pool(struct pool* pool, int threads) {
  for (pthread_t thread; threads > 0; --threads) pthread_create(&thread, NULL, serve, pool);
}

SEPARATE void run_jobs(struct pool* pool, int jobs) {
  pthread_mutex_lock(&pool->lock);
  pool->jobs = pool->unfinished = jobs;
  pthread_cond_broadcast(&pool->has_job);
  while (pool->unfinished > 0) pthread_cond_wait(&pool->is_done, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
}
#endif

#ifndef POOL_ONLY
SEPARATE static void simulate(void) { usleep(10000); }
SEPARATE static void note_down(void) { usleep(100); }

#define POOL(job) {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0, job}
static struct pool scribes = POOL(note_down), workers = POOL(simulate);

SEPARATE static void open_log(void) { start_pool(&scribes, 1); }

int main(void) {
  open_log();
  start_pool(&workers, 2);
  for (int round = 0; round < 10; ++round) {
    run_jobs(&workers, 4);
    run_jobs(&scribes, 1);
  }
}
#endif
