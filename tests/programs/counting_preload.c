/* A user's own preloaded library, which must still see every lock call. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_long calls;

int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static int (*_Atomic next)(pthread_mutex_t*);
  if (next == NULL) next = (int (*)(pthread_mutex_t*))dlsym(RTLD_NEXT, "pthread_mutex_lock");
  ++calls;
  return next(mutex);
}

__attribute__((destructor)) static void report(void) {
  extern char* program_invocation_short_name;
  if (program_invocation_short_name[0] == 'g') printf("%ld locks\n", calls);
}
