/* Reads two pieces of input with fortified calls: one unbuffered, one buffered. */
#include <stdio.h>
#include <unistd.h>

#include "work.h"

static volatile int room = 64;

SEPARATE static void read_raw(void) {
  char text[64];
  printf("%zd\n", read(0, text, room));
  fflush(stdout);
}

SEPARATE static void read_buffered(void) {
  char text[64];
  printf("%s", fgets(text, room, stdin));
}

int main(void) {
  read_raw();
  read_buffered();
}
