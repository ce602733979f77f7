/* Starts a child for each item: by vfork or fork with nothing to do, or by fork with work that is worth it. */

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

SEPARATE static void convert_items(const char* way) {
  const int has_work = strcmp(way, "work") == 0;
  for (int item = 0; item < (has_work ? 60 : 400); ++item) {
    /* NOLINTNEXTLINE(bugprone-unsafe-functions): Python and shells start their children so. */
    const pid_t child = strcmp(way, "vfork") == 0 ? vfork() : fork();
    if (child == 0) {
      if (has_work) COMPUTE(20000);
      execl("/bin/true", "true", NULL);
      _exit(1);
    }
    waitpid(child, NULL, 0);
  }
}

int main(int count, char** words) { convert_items(count > 1 ? words[1] : ""); }
