/* Two worker processes take their jobs from one pipe, and answer through another. The parent is slow to make the jobs,
 * in make_job. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

SEPARATE static void make_job(void) { COMPUTE(3000); }
SEPARATE static void do_job(void) { COMPUTE(1000); }

int main(void) {
  int jobs[2];
  int answers[2];
  if (pipe(jobs) != 0 || pipe(answers) != 0) abort();
  for (int worker = 0; worker < 2; ++worker) {
    if (fork() != 0) continue;
    close(jobs[1]);
    for (char job = 0; read(jobs[0], &job, 1) == 1;) {
      do_job();
      if (write(answers[1], &job, 1) != 1) abort();
    }
    return 0;
  }
  for (int job = 0; job < 250; ++job) {
    make_job();
    if (write(jobs[1], "", 1) != 1) abort();
  }
  close(jobs[1]);
  while (wait(NULL) > 0) continue;
}
