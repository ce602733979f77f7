/* A team that never gets through its region. It prints its process id once the team is there. */
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static omp_lock_t tally;

int main(int count, char** words) {
  const int keeps_lock = count > 1 && strcmp(words[1], "lock_at_barrier") == 0;
  alarm(90);
  omp_init_lock(&tally);
#pragma omp parallel num_threads(2)
  {
#pragma omp single
    dprintf(1, "%d\n", getpid());
    omp_set_lock(&tally);
    if (!keeps_lock) omp_unset_lock(&tally);
#pragma omp barrier
  }
  pause();
}
