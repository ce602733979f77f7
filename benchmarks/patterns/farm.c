/* A master and its workers. They ask for each task, or with ahead=1 take it from one queue that the master fills. */

#include "members.h"

static int workers, tasks;

SEPARATE static void read_input(void) { SPEND(option("head", 0)); }
SEPARATE static void write_output(void) { SPEND(option("tail", 0)); }
SEPARATE static void prepare_task(void) { SPEND(option("setup", 0)); }

/* With beat=1 each lasts until the next tick of a common clock. */
SEPARATE static void run_task(int task) {
  const double usual = option("task", 5);
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const long period = (long)(usual * 1e6);
  const double to_tick = (double)(period - (now.tv_sec * 1000000000L + now.tv_nsec) % period) / 1e6;
  SPEND(whole_option("beat", 0) ? to_tick : task == tasks - 1 ? option("last", usual) : varied(usual, task));
}

#ifdef _OPENMP
static void run(void) {
#pragma omp parallel num_threads(workers + 1)
  {
#pragma omp single
    {
      read_input();
      for (int task = 0; task < tasks; ++task) {
        prepare_task();
#pragma omp task firstprivate(task)
        run_task(task);
      }
    }
#pragma omp single
    write_output();
  }
}
#else
static void member(int own) {
  const int ahead = whole_option("ahead", 0);
  if (own == 0) read_input();
  for (int task = 0; own == 0 && task < tasks + workers; ++task) {
    const int worker = ahead ? anyone : take(anyone, 0);
    if (task < tasks) prepare_task();
    give(0, worker, task);
  }
  while (own > 0) {
    if (!ahead) give(anyone, 0, own);
    const int task = take(0, ahead ? anyone : own);
    if (task >= tasks) break;
    run_task(task);
  }
  if (option("tail", 0) > 0) meet();
  if (own == 0) write_output();
}

static void run(void) { run_members(workers + 1, member); }
#endif

int main(int count, char** words) {
  (void)count;
  read_options(words);
  workers = whole_option("members", 5) - 1;
  tasks = whole_option("tasks", 100);
  run();
}
