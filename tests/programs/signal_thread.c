/* Uneven workers, beside a thread that waits for a signal until the very end. */
#include <signal.h>

#include "team.h"
#include "work.h"

static sigset_t stop;

static void* await_signal(void* argument) {
  int number = 0;
  sigwait(&stop, &number);
  return argument;
}

static void* work(void* argument) {
  COMPUTE(number_of(argument) == 0 ? 400000 : 100000);
  return NULL;
}

int main(void) {
  sigaddset(&stop, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &stop, NULL);
  pthread_t listener;
  pthread_create(&listener, NULL, await_signal, NULL);
  run_team(2, work);
  pthread_kill(listener, SIGUSR1);
  pthread_join(listener, NULL);
}
