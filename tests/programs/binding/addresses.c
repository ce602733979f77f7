/* Asks where functions are, as libraries do to find their files or to patch glibc's code. */
#include <dlfcn.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

static void describe(void* address) {
  Dl_info found = {0};
  dladdr(address, &found);
  printf("%s %d\n", strrchr(found.dli_fname, '/'), found.dli_sname != NULL && found.dli_saddr == address);
}

static void* (*const in_a_table)(void*) = (void* (*)(void*))sqlite3_step;

int main(void) {
  describe((void*)sqlite3_step);
  describe((void*)pthread_mutex_lock);
  printf("%d %d\n", dlsym(RTLD_DEFAULT, "sqlite3_step") == (void*)sqlite3_step,
         (void*)in_a_table == (void*)sqlite3_step);

  /* Open MPI and UCX write a jump over this function's code, so it must lie in glibc's own pages. */
  Dl_info libc = {0};
  dladdr((void*)strtok, &libc);
  printf("%tx\n", (char*)dlsym(RTLD_NEXT, "munmap") - (char*)libc.dli_fbase);
}
