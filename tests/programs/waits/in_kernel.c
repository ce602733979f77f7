/* Two threads compute alike between barriers. One also spends time in the kernel, in ask_kernel: through a call that
 * Culprit wraps, one that it does not, or an instruction of its own, as argv[1] says. */
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static pthread_barrier_t barrier;
static char noise[1 << 19];
static const char* way;

SEPARATE static void common_work(void) { COMPUTE(6000); }

SEPARATE static long ask_kernel(int source) {
  if (strcmp(way, "wrapped") == 0) return read(source, noise, sizeof noise);
  if (strcmp(way, "unwrapped") == 0) return getrandom(noise, sizeof noise, 0);
  long result = SYS_getrandom;
  __asm__ volatile("syscall" : "+a"(result) : "D"(noise), "S"(sizeof noise), "d"(0) : "rcx", "r11", "memory");
  return result;
}

static void* work(void* argument) {
  const int source = open("/dev/urandom", O_RDONLY);
  for (int step = 0; step < 60; ++step) {
    common_work();
    for (int turn = 0; turn < 6 * number_of(argument); ++turn) ask_kernel(source);
    pthread_barrier_wait(&barrier);
  }
  return NULL;
}

int main(int argc, char** argv) {
  way = argv[argc - 1];
  pthread_barrier_init(&barrier, NULL, 2);
  run_team(2, work);
}
