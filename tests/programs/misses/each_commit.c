/* Each entry is written past the page cache and then flushed, from two functions. The fix commits fifty entries at
   once, which spares both calls. */

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

enum { entries = 3000, block = 4096 };

SEPARATE static void write_log(int file) {
  static _Alignas(block) char page[block];
  if (pwrite(file, page, block, 0) != block) abort();
}

SEPARATE static void flush_log(int file) {
  if (fdatasync(file) != 0) abort(); /* planted: blocking_call in flush_log */
}

static void* commit_entries(void* unused) {
  const int file = open("log", O_WRONLY | O_CREAT | O_DIRECT, 0600);
  for (int entry = 1; entry <= entries; ++entry) {
    COMPUTE(60);
    if (FIXED && entry < entries) continue;
    write_log(file);
    flush_log(file);
  }
  return unused;
}

int main(void) { run_team(1, commit_entries); }
