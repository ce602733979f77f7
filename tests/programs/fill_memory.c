/* Prints how many megabytes it can map. With an argument, it first limits itself to that many. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int count, char** words) {
  const rlim_t bytes = count > 1 ? strtoul(words[1], NULL, 10) << 20U : 0;
  const struct rlimit limit = {bytes, bytes};
  if (bytes != 0 && setrlimit(RLIMIT_AS, &limit) != 0) return 1;
  usleep(1000);
  int megabytes = 0;
  while (megabytes < 4096 &&
         mmap(NULL, 1U << 20U, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
    ++megabytes;
  printf("%d\n", megabytes);
}
