/* Prints those of its arguments that the process has, and then the weak references that were bound. */
#include <dlfcn.h>
#include <stdio.h>

#define WEAK_NAMES(X) X(MPI_Init) X(MPI_Bcast_c) X(GOMP_barrier) X(_ITM_commitTransaction) X(sqlite3_exec)
#define DECLARE(name) extern void name(void) __attribute__((weak));
#define REPORT(name) \
  if (name) puts("weak " #name);

WEAK_NAMES(DECLARE)

int main(int count, char** words) {
  for (int i = 1; i < count; ++i) {
    if (dlsym(RTLD_DEFAULT, words[i]) != NULL) puts(words[i]);
  }
  WEAK_NAMES(REPORT)
}
