/* Starts a child in the way that the argument names. The child works, and ends with status 7. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

SEPARATE static int child_work(void) {
  COMPUTE(80000);
  usleep(1000);
  return 7;
}

static void start(const char* way, char* self) {
  char* arguments[] = {self, "child", NULL};
  char* no_variables[] = {NULL};
  pid_t child = 0;
  if (strcmp(way, "spawn") == 0) {
    posix_spawn(&child, self, NULL, NULL, arguments, no_variables);
  } else if (strcmp(way, "vfork") == 0) {
    if (vfork() == 0) {  // NOLINT(bugprone-unsafe-functions)
      execv(self, arguments);
      _exit(1);
    }
  } else if ((strcmp(way, "raw-fork") == 0 ? syscall(SYS_fork) : fork()) == 0) {
    if (strcmp(way, "raw-fork") == 0) usleep(1);
    if (strcmp(way, "exec") == 0) execlp(self, self, "child", (char*)NULL);
    if (strcmp(way, "failed-exec") == 0) execv("/no/such/file", arguments);
    if (strcmp(way, "chain") == 0) execl("/usr/bin/env", "env", "sh", "-c", "exec \"$0\" child", self, (char*)NULL);
    if (strcmp(way, "empty-environment") == 0) execle(self, self, "child", (char*)NULL, no_variables);
    if (strcmp(way, "clearenv") == 0 && clearenv() == 0) execv(self, arguments);
    _exit(child_work());
  }
}

int main(int count, char** words) {
  if (count != 2) return 1;
  if (strcmp(words[1], "child") == 0) return child_work();
  start(words[1], words[0]);
  int status = 0;
  wait(&status);
  printf("child status %d\n", WEXITSTATUS(status));
}
