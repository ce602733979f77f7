/* A library that replaces malloc with one that locks, and whose constructor uses it and starts threads. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "team.h"
#include "work.h"

static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;
static _Alignas(16) char heap[1 << 24];
static size_t used;

void* malloc(size_t size) {
  pthread_mutex_lock(&heap_lock);
  char* block = heap + used;
  used += (size + 31) / 16 * 16;
  pthread_mutex_unlock(&heap_lock);
  return block;
}

void* calloc(size_t count, size_t size) { return malloc(count * size + 1); }
void* realloc(void* old, size_t size) { return old == NULL ? malloc(size) : memmove(malloc(size), old, size); }
void free(void* block) { (void)block; }

SEPARATE static void* warm_up(void* argument) {
  COMPUTE(number_of(argument) == 0 ? 200000 : 50000);
  return NULL;
}

__attribute__((constructor)) static void before_main(void) {
  char* early = malloc(8);
  run_team(2, warm_up);
  puts(early != NULL ? "warm" : "cold");
  free(early);
}
