/* The main thread builds a table before it starts any worker. The fix lets each worker build half. */

#include "team.h"
#include "work.h"

SEPARATE static void build_table(int rows) { COMPUTE(rows * 1000); /* planted: serial_section in build_table */ }

SEPARATE static void search_table(void) { COMPUTE(220000); }

static void* search(void* argument) {
  (void)argument;
  if (FIXED) build_table(140);
  search_table();
  return NULL;
}

int main(void) {
  if (!FIXED) build_table(280);
  run_team(2, search);
}
