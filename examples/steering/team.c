/* Each round has 64 tasks, of which the early ones are the largest. The main thread takes the first `own_tasks`, and
   the other threads share the rest. It starts with no others. */

#include <culprit.h>
#include <pthread.h>

#include "clock.h"
#include "work.h"

enum { tasks = 64, most_threads = 4 };
int threads = 1;
int own_tasks = 56;
CULPRIT_KNOB(threads, 1, most_threads);
CULPRIT_KNOB(own_tasks, 1, tasks);

SEPARATE static void run_task(int task) { COMPUTE(3 * (tasks - task)); }

static void* help(void* number) {
  for (int task = own_tasks + *(int*)number; task < tasks; task += threads - 1) run_task(task);
  return NULL;
}

SEPARATE void run_round(void) {
  pthread_t helpers[most_threads];
  int numbers[most_threads] = {0, 1, 2, 3};
  for (int i = 0; i < threads - 1; ++i) pthread_create(&helpers[i], NULL, help, &numbers[i]);
  for (int task = 0; task < (threads == 1 ? tasks : own_tasks); ++task) run_task(task);
  for (int i = 0; i < threads - 1; ++i) pthread_join(helpers[i], NULL);
}

int main(int argc, char** argv) {
  long rounds = 0;
  for (const double end = deadline_from(argc, argv); seconds_now() < end; ++rounds) {
    culprit_safe_point();
    run_round();
  }
  printf("%ld steps\n", rounds);
}
