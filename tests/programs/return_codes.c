/* Prints the result and errno of calls that fail or succeed in many ways, first alone and then often enough to fold. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

static int quiet;

static void show(const char* call, long result) {
  if (!quiet) printf("%s = %ld, errno %d\n", call, result, errno);
}

#define SHOW(call) (errno = 77, show(#call, call))

static void* die_holding(void* mutex) {
  pthread_mutex_lock(mutex);
  return NULL;
}

static int answer(void* unused) { return unused == NULL ? -42 : 0; }

static void cheap_calls(void) {
  static pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
  static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  const struct timespec past = {0, 0};
  const struct timespec invalid = {0, -1};
  SHOW(pthread_mutex_unlock(&checked));
  SHOW(pthread_mutex_clocklock(&checked, CLOCK_PROCESS_CPUTIME_ID, &past));
  SHOW(pthread_mutex_lock(&checked));
  SHOW(pthread_mutex_lock(&checked));
  SHOW(pthread_mutex_trylock(&checked));
  SHOW(pthread_cond_timedwait(&condition, &checked, &invalid));
  SHOW(pthread_cond_signal(&condition));
  SHOW(pthread_mutex_unlock(&checked));
  SHOW(pthread_rwlock_wrlock(&shared));
  SHOW(pthread_rwlock_rdlock(&shared));
  SHOW(pthread_rwlock_unlock(&shared));
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  SHOW(sem_trywait(&semaphore));
  SHOW(sem_post(&semaphore));
  SHOW(sem_timedwait(&semaphore, &invalid));
  SHOW(sem_wait(&semaphore));
  int word = 1;
  SHOW(syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL, NULL, 0));
  SHOW(read(-1, &word, 1));
  SHOW(nanosleep(&invalid, NULL));
  SHOW(poll(NULL, 0, 0));
}

int main(void) {
  printf("errno at start %d\n", errno);
  for (int round = 0; round <= 20000; ++round) {
    quiet = round % 20000 != 0;
    cheap_calls();
  }
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_t robust;
  pthread_mutex_init(&robust, &kind);
  pthread_t thread;
  SHOW(pthread_create(&thread, NULL, die_holding, &robust));
  SHOW(pthread_join(thread, NULL));
  SHOW(pthread_mutex_lock(&robust));
  SHOW(pthread_mutex_unlock(&robust));
  SHOW(pthread_mutex_lock(&robust));
  SHOW(pthread_mutex_lock(&robust));
  SHOW(pthread_join(pthread_self(), NULL));
  int result = 0;
  thrd_t other;
  SHOW(thrd_create(&other, answer, NULL));
  SHOW(thrd_join(other, &result) + result);
  SHOW(open("/no/such/file", O_RDONLY));
  SHOW(open("/dev/null", O_RDONLY));
  SHOW(waitpid(-1, NULL, 0));
  SHOW(execl("/no/such/file", "x", (char*)NULL));
  return 3;
}
