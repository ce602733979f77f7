/* The fault that the argument names, always in the function `guilty`. */
#include <omp.h>
#include <string.h>

#include "work.h"

SEPARATE static void guilty(double microseconds) { COMPUTE(microseconds); }
SEPARATE static void innocent(double microseconds) { COMPUTE(microseconds); }

static void runtime(void) {
#pragma omp parallel
  {
#pragma omp for schedule(runtime) nowait
    for (int i = 0; i < 100; ++i) guilty(i < 50 ? 300 : 20);
#pragma omp for
    for (int i = 0; i < 100; ++i) innocent(200);
  }
}

static void dynamic(void) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 20; ++i) (i == 19 ? guilty : innocent)(i == 19 ? 16000 : 1000);
}

static void sections(void) {
#pragma omp parallel sections
  {
    guilty(20000);
#pragma omp section
    innocent(5000);
  }
}

static void single(void) {
#pragma omp parallel
  {
    innocent(8000);
#pragma omp barrier
#pragma omp single
    guilty(14000);
  }
}

static void ordered(void) {
#pragma omp parallel for ordered schedule(static, 1)
  for (int i = 0; i < 20; ++i) {
    innocent(100);
#pragma omp ordered
    guilty(1200);
  }
}

static void lock(void) {
  static omp_lock_t table_lock;
  omp_init_lock(&table_lock);
#pragma omp parallel for
  for (int i = 0; i < 20; ++i) {
    omp_set_lock(&table_lock);
    guilty(1200);
    omp_unset_lock(&table_lock);
    innocent(100);
  }
}

static void chain(void) {
  int token = 0;
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 10; ++i) {
#pragma omp task depend(inout : token)
    guilty(2400);
  }
  (void)token;
}

static void taskwait(void) {
#pragma omp parallel
#pragma omp single
  {
    for (int i = 0; i < 2; ++i) {
#pragma omp task
      (i == 0 ? guilty : innocent)(i == 0 ? 22000 : 5000);
    }
#pragma omp taskwait
  }
}

static void nested(void) {
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(1)
#pragma omp parallel num_threads(2)
  {
    if (omp_get_thread_num() == 1) guilty(16000);
    innocent(6000);
  }
}

/* So many regions that they fold. */
static void rapid(void) {
  for (int i = 0; i < 1000; ++i) {
#pragma omp parallel
    {
      if (omp_get_thread_num() == 1) guilty(40);
      innocent(10);
    }
  }
}

static void regions(void) {
  for (int i = 0; i < 20000; ++i) {
#pragma omp parallel
    innocent(0.1);
  }
}

static void chunks(void) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 1000000; ++i) innocent(0.005);
}

#define WAY(name) {#name, name}

static void brief(void) {
  static long total;
#pragma omp parallel for
  for (int i = 0; i < 200000; ++i) {
#pragma omp critical
    total += i;
  }
}

int main(int count, char** words) {
  const struct {
    const char* name;
    void (*run)(void);
  } ways[] = {WAY(runtime),  WAY(dynamic), WAY(sections), WAY(single),  WAY(ordered), WAY(lock), WAY(chain),
              WAY(taskwait), WAY(nested),  WAY(rapid),    WAY(regions), WAY(chunks),  WAY(brief)};
  for (unsigned i = 0; i < sizeof ways / sizeof *ways; ++i) {
    for (int step = 0; step < 25 && count == 2 && strcmp(words[1], ways[i].name) == 0; ++step) ways[i].run();
  }
}
