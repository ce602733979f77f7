/* Thread 0 has nearly all the work of each step. The argument changes where that runs:
   "pin" moves thread N to core N, and "deaf" blocks the sampling timer's signal behind libc's back. */
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static pthread_barrier_t step_done;
static const char* way = "";

SEPARATE static void heavy_share(void) { COMPUTE(20000); }
SEPARATE static void light_share(void) { COMPUTE(2000); }

static void block_every_signal(void) {
  static const uint64_t every_signal = ~(uint64_t)0;
  long result = SYS_rt_sigprocmask;
  register long size __asm__("r10") = sizeof every_signal;
  __asm__ volatile("syscall" : "+a"(result) : "D"(0L), "S"(&every_signal), "d"(0L), "r"(size) : "rcx", "r11", "memory");
}

static void* work(void* argument) {
  const int me = number_of(argument);
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(me, &cores);
  if (strcmp(way, "pin") == 0) sched_setaffinity(0, sizeof cores, &cores);
  if (strcmp(way, "deaf") == 0) block_every_signal();
  for (int step = 0; step < 25; ++step) {
    light_share();
    if (me == 0) heavy_share();
    pthread_barrier_wait(&step_done);
  }
  return NULL;
}

int main(int count, char** words) {
  if (count > 1) way = words[1];
  pthread_barrier_init(&step_done, NULL, 2);
  run_team(2, work);
}
