/* What differs between versions of glibc and of its functions. The argument is a script with no "#!" line. */
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int* answer;

static void* give_answer(void* unused) {
  usleep(50000);
  pthread_mutex_lock(&lock);
  answer = calloc(1, sizeof *answer);
  *answer = 42;
  pthread_cond_signal(&changed);
  pthread_mutex_unlock(&lock);
  return unused;
}

int main(int count, char** words) {
  const char* newer[] = {"sem_clockwait", "epoll_pwait2", "pthread_cond_clockwait", "pthread_clockjoin_np"};
  for (size_t i = 0; i < sizeof newer / sizeof *newer; ++i) printf("%d", dlsym(RTLD_DEFAULT, newer[i]) != NULL);

  pthread_t thread = 0;
  pthread_mutex_lock(&lock);
  pthread_create(&thread, NULL, give_answer, NULL);
  while (answer == NULL) pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
  pthread_join(thread, NULL);
  printf("\n%d\n", *answer);
  fflush(stdout);

  /* Only the oldest version hands such a script to the shell. */
  pid_t child = 0;
  if (count > 1 && posix_spawn(&child, words[1], NULL, NULL, words + 1, environ) == 0) waitpid(child, NULL, 0);
}
