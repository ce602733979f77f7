/* Two threads compute alike between barriers. One also spends time in the kernel, in ask_kernel: through a call that
 * Culprit wraps, one that it does not, or an instruction of its own, as argv[1] says. With argv[2] there
 * are no barriers, so the threads make no wrapped call at all. */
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
static int meets;
static int source;

SEPARATE static void common_work(void) { COMPUTE(6000); }

SEPARATE static long ask_kernel(void) {
  if (strcmp(way, "wrapped") == 0) return read(source, noise, sizeof noise);
  if (strcmp(way, "unwrapped") == 0) return getrandom(noise, sizeof noise, 0);
  long result = SYS_getrandom;
  __asm__ volatile("syscall" : "+a"(result) : "D"(noise), "S"(sizeof noise), "d"(0) : "rcx", "r11", "memory");
  return result;
}

static void* work(void* argument) {
  for (int step = 0; step < 60; ++step) {
    common_work();
    for (int turn = 0; turn < 6 * number_of(argument); ++turn) ask_kernel();
    if (meets) pthread_barrier_wait(&barrier);
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (argc < 2) return 1;
  way = argv[1];
  meets = argc == 2;
  source = open("/dev/urandom", O_RDONLY);
  pthread_barrier_init(&barrier, NULL, 2);
  run_team(2, work);
}
