/* Reads a mapped file, in touch_pages, of which the page cache has nothing. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

enum { page = 4096, pages = 4096, size = page * pages };

SEPARATE static void touch_pages(const volatile char* table) {
  for (long i = 0; i < pages; ++i) (void)table[i * 997 % pages * page];
}

int main(void) {
  static char block[page] = {1};
  const int file = open("table.bin", O_RDWR | O_CREAT, 0600);
  for (int i = 0; i < pages; ++i) {
    if (write(file, block, page) != page) abort();
  }
  fdatasync(file);
  for (int pass = 0; pass < 4; ++pass) {
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    char* table = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    madvise(table, size, MADV_RANDOM);
    touch_pages(table);
    munmap(table, size);
  }
}
