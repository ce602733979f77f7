/* Writes a little to one file and deletes it, then holds another thread up by writing a second file.
   Says whether that was given the same inode. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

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

static pthread_barrier_t barrier;

static void* write_or_wait(void* argument) {
  if (number_of(argument) == 0) {
    const ino_t first = fill("first.dat", 0);
    puts(fill("second.dat", 600) == first ? "reused" : "fresh");
  }
  pthread_barrier_wait(&barrier);
  COMPUTE(100000);
  return NULL;
}

int main(void) {
  pthread_barrier_init(&barrier, NULL, 2);
  run_team(2, write_or_wait);
}
