/* A parent waits for its child on a condition in shared memory. */
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

struct Shared {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  int results;
};

SEPARATE static void prepare_result(void) { COMPUTE(20000); }

int main(void) {
  struct Shared* shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_t mutex_kind;
  pthread_mutexattr_init(&mutex_kind);
  pthread_mutexattr_setpshared(&mutex_kind, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(&shared->mutex, &mutex_kind);
  pthread_condattr_t condition_kind;
  pthread_condattr_init(&condition_kind);
  pthread_condattr_setpshared(&condition_kind, PTHREAD_PROCESS_SHARED);
  pthread_cond_init(&shared->changed, &condition_kind);

  if (fork() == 0) {
    for (int round = 0; round < 15; ++round) {
      prepare_result();
      pthread_mutex_lock(&shared->mutex);
      ++shared->results;
      pthread_cond_signal(&shared->changed);
      pthread_mutex_unlock(&shared->mutex);
    }
    _exit(0);
  }
  pthread_mutex_lock(&shared->mutex);
  while (shared->results < 15) pthread_cond_wait(&shared->changed, &shared->mutex);
  pthread_mutex_unlock(&shared->mutex);
  printf("%d\n", wait(NULL) > 0 ? shared->results : -1);
}
