/* Two threads that contend for the lock inside libc that argv[1] names. */
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "team.h"
#include "work.h"

static FILE* journal;

SEPARATE static void use_stream(int turn) { fprintf(journal, "%.300f %.300f\n", turn * 1e290, turn * 1e-290); }

SEPARATE static void use_rand(int turn) {
  for (int i = 0; i < 100 + turn % 2; ++i) (void)random();
}

SEPARATE static void use_zone(int turn) {
  struct tm parts;
  for (time_t moment = turn; moment < turn + 30; ++moment) localtime_r(&moment, &parts);
}

SEPARATE static void use_arena(int turn) {
  void* volatile blocks[24];
  for (int i = 0; i < 24; ++i) blocks[i] = malloc(2000 + (size_t)(turn % 7) * 100);
  for (int i = 0; i < 24; ++i) free(blocks[i]);
}

SEPARATE static int visit_module(struct dl_phdr_info* module, size_t size, void* unused) {
  (void)module, (void)size, (void)unused;
  COMPUTE(10);
  return 1;
}

SEPARATE static void use_loader(int turn) { dl_iterate_phdr(visit_module, &turn); }

static void (*use)(int);

static void* work(void* argument) {
  for (int turn = 1; turn < 50000; ++turn) use(turn);
  return argument;
}

int main(int argc, char** argv) {
  const char* names[] = {"stream", "rand", "zone", "arena", "loader"};
  void (*const uses[])(int) = {use_stream, use_rand, use_zone, use_arena, use_loader};
  for (int i = 0; i < 5; ++i) {
    if (strcmp(argv[argc - 1], names[i]) == 0) use = uses[i];
  }
  journal = fopen("/dev/null", "w");
  mallopt(M_ARENA_MAX, 1);
  run_team(2, work);
}
