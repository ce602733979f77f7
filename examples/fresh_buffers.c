/* Each frame gets a newly mapped buffer, so every page faults every time. The fix maps one buffer and reuses it. */

#include <stddef.h>
#include <sys/mman.h>

#include "team.h"
#include "work.h"

enum { buffer_bytes = 8 << 20, page_bytes = 4096, anonymous = MAP_PRIVATE | MAP_ANONYMOUS };

SEPARATE static void fill_frame(volatile char* buffer) {
  for (size_t at = 0; at < buffer_bytes; at += page_bytes) buffer[at] = 1;
}

SEPARATE static void shade_frame(void) { COMPUTE(4000); }

static void* render(void* argument) {
  (void)argument;
  char* buffer = NULL;
  for (int frame = 0; frame < 40; ++frame) {
    if (!FIXED || frame == 0)
      buffer = mmap(NULL, buffer_bytes, PROT_READ | PROT_WRITE, anonymous, -1, 0); /* planted: page_faults in render */
    fill_frame(buffer);
    shade_frame();
    if (!FIXED) munmap(buffer, buffer_bytes);
  }
  return NULL;
}

int main(void) { run_team(2, render); }
