/* A pool of four gets its next job only when the last is done, and the jobs differ in length. The fix hands them all
   out first. advice: (?i)before.waiting */

#include <semaphore.h>
#include <stdatomic.h>

#include "team.h"
#include "work.h"

enum { jobs = 80, workers = 4 };

static sem_t queued, done;
static atomic_int next_job;

SEPARATE static void derive_key(int job) {
  COMPUTE(6000 + job * 7 % 5 * 1000); /* planted: serial_section in derive_key */
}

static void* work(void* unused) {
  for (int job = 0; sem_wait(&queued) == 0 && (job = next_job++) < jobs; sem_post(&done)) derive_key(job);
  return unused;
}

int main(void) {
  sem_init(&queued, 0, 0);
  sem_init(&done, 0, 0);
  pthread_t pool[workers];
  for (int i = 0; i < workers; ++i) pthread_create(&pool[i], NULL, work, NULL);
  for (int job = 0; job < jobs; ++job) {
    sem_post(&queued);
    if (!FIXED) sem_wait(&done);
  }
  for (int i = 0; i < workers; ++i) sem_post(&queued);
  for (int i = 0; i < workers; ++i) pthread_join(pool[i], NULL);
}
