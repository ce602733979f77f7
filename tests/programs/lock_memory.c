/* Locks all of its memory under a limit of 8 MB, once when it fits and once when it does not. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

int main(void) {
  const struct rlimit limit = {8U << 20U, 8U << 20U};
  if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0) return 2;
  if (getuid() == 0 && setuid(65534) != 0) return 3; /* No limit holds for root. */
  printf("%d", mlockall(MCL_CURRENT | MCL_FUTURE));
  munlockall();
  if (mmap(NULL, 16U << 20U, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) return 4;
  printf(" %d\n", mlockall(MCL_CURRENT));
}
