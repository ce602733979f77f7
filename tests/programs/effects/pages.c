/* Touches one large block once or, with an argument, a new one again and again. */

#include <stdlib.h>

#include "work.h"

SEPARATE static char* make_field(size_t bytes) { return malloc(bytes); }

SEPARATE static void clear(volatile char* field, size_t bytes) {
  for (size_t i = 0; i < bytes; i += 4096) field[i] = 1;
}

int main(int argc, char** argv) {
  (void)argv;
  const size_t bytes = (argc > 1 ? 40UL : 600UL) << 20U;
  for (int round = 0; round < (argc > 1 ? 15 : 1); ++round) {
    char* field = make_field(bytes);
    clear(field, bytes);
    free(field);
  }
}
