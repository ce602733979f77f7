/* Closes every descriptor, changes folder, uses the profiling signals, and counts any call that is interrupted. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static volatile sig_atomic_t seen[NSIG];
static _Atomic int interrupted;

static void note(int number) { ++seen[number]; }

SEPARATE static void* work_and_wait(void* argument) {
  sigset_t all;
  sigfillset(&all);
  if (number_of(argument) == 0) pthread_sigmask(SIG_BLOCK, &all, NULL);
  for (int round = 0; round < 150; ++round) {
    COMPUTE(1000);
    interrupted += poll(NULL, 0, 1) != 0;
    interrupted += usleep(100) != 0;
  }
  return NULL;
}

int main(void) {
  for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
  printf("%d\n", chdir("/"));
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  run_team(2, work_and_wait);

  signal(SIGPROF, note);
  printf("%d\n", signal(SIGURG, note) == SIG_DFL);
  const struct itimerval often = {{0, 1000}, {0, 1000}};
  setitimer(ITIMER_PROF, &often, NULL);
  while (seen[SIGPROF] < 10) COMPUTE(1000);
  raise(SIGURG);
  printf("%d urgent, %d interrupted, next descriptor %d\n", seen[SIGURG], interrupted, open("/dev/null", O_RDONLY));
}
