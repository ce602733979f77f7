/* Generates a loop and runs it, having named it in a perf map or a jitdump file, as argv[1] says. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* 1: dec %rdi; jnz 1b; ret */
static const unsigned char loop[] = {0x48, 0xFF, 0xCF, 0x75, 0xFB, 0xC3};

static void put(FILE* file, uint64_t number, size_t bytes) { fwrite(&number, bytes, 1, file); }

static void start_record(FILE* file, int kind, size_t bytes) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  put(file, kind, 4), put(file, 16 + bytes, 4), put(file, now.tv_sec * 1000000000 + now.tv_nsec, 8);
}

static void dump_code(FILE* file, uintptr_t code, const char* name, int line) {
  start_record(file, 2, 32 + sizeof "rules.dsl");
  put(file, code, 8), put(file, 1, 8), put(file, code, 8), put(file, line, 8);
  fwrite("rules.dsl", sizeof "rules.dsl", 1, file);
  start_record(file, 0, 40 + strlen(name) + 1 + sizeof loop);
  put(file, getpid(), 4), put(file, getpid(), 4), put(file, code, 8), put(file, code, 8), put(file, sizeof loop, 8);
  put(file, line, 8), fwrite(name, strlen(name) + 1, 1, file), fwrite(loop, sizeof loop, 1, file);
  fflush(file);
}

int main(int argc, char** argv) {
  const int is_map = strcmp(argv[argc - 1], "map") == 0;
  char path[64];
  snprintf(path, sizeof path, is_map ? "/tmp/perf-%d.map" : "jit-%d.dump", getpid());
  FILE* file = fopen(path, "w+");
  void* code = mmap(NULL, sizeof loop, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (file == NULL || code == MAP_FAILED) return 1;
  memcpy(code, loop, sizeof loop);
  puts(path);
  if (is_map) {
    fprintf(file, "not an entry\n%lx %zx first rule\n", (uintptr_t)code, sizeof loop);
    fflush(file);
  } else {
    put(file, 0x4A695444, 4), put(file, 1, 4), put(file, 40, 4), put(file, 62, 8), put(file, getpid(), 4);
    put(file, 0, 8), put(file, 0, 8);
    dump_code(file, (uintptr_t)code, "first rule", 7);
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED) return 1;
  }
  ((void (*)(long))code)(1000000000);
  /* The address comes to hold another function. */
  if (!is_map) dump_code(file, (uintptr_t)code, "second rule", 9);
  ((void (*)(long))code)(500000000);
}
