/* Writes a little to one file and deletes it, then spends its time writing another. Says if the inode was reused. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static ino_t fill(const char* name, long milliseconds) {
  static char block[4 << 20];
  const int file = open(name, O_WRONLY | O_CREAT, 0600);
  const clock_t until = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
  while (pwrite(file, block, sizeof block, 0) > 0 && clock() < until) {
  }
  struct stat status;
  fstat(file, &status);
  close(file);
  unlink(name);
  return status.st_ino;
}

int main(void) {
  const ino_t first = fill("first.dat", 0);
  puts(fill("second.dat", 600) == first ? "reused" : "fresh");
}
