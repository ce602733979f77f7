/* One thread is blocked in a large write to a pipe, and another waits for a signal that never comes. A line of input
   drains the pipe, and gets the count that the write returned and the number of time-outs so far. */

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "work.h"

static char block[1 << 20];
static int ends[2];
static volatile long written;
static volatile long timeouts;

SEPARATE void step(void) {
  usleep(1000);
  __asm__ volatile("");
}

static void* work(void* unused) {
  for (;;) step();
  return unused;
}

static void* write_block(void* unused) {
  written = write(ends[1], block, sizeof block);
  close(ends[1]);
  return unused;
}

static void* await_signal(void* unused) {
  const struct timespec limit = {.tv_nsec = 400000000};
  sigset_t none;
  sigemptyset(&none);
  for (;;) timeouts += sigtimedwait(&none, NULL, &limit) < 0 && errno == EAGAIN;
  return unused;
}

int main(void) {
  pthread_t thread;
  if (pipe(ends) != 0) return 1;
  pthread_create(&thread, NULL, work, NULL);
  pthread_create(&thread, NULL, write_block, NULL);
  pthread_create(&thread, NULL, await_signal, NULL);
  puts("ready");
  char line[64];
  for (fflush(stdout); fgets(line, sizeof line, stdin) != NULL; fflush(stdout)) {
    char sink[4096];
    while (read(ends[0], sink, sizeof sink) > 0) continue;
    printf("%ld %ld\n", written, timeouts);
  }
}
