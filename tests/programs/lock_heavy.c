/* Two threads queue for one lock some thousands of times a second. */

#include <stdio.h>

#include "team.h"
#include "work.h"

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;

SEPARATE static void post_entry(void) { COMPUTE(40); }

static void* work(void* argument) {
  for (int entry = 0; entry < 12000; ++entry) {
    COMPUTE(10);
    pthread_mutex_lock(&ledger_lock);
    post_entry();
    pthread_mutex_unlock(&ledger_lock);
  }
  return argument;
}

int main(void) {
  puts("started");
  run_team(2, work);
}
