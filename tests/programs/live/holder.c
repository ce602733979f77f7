/* Two threads take turns at a lock, over and over. */

#include <pthread.h>
#include <stdio.h>

#include "work.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

SEPARATE void update_table(void) { COMPUTE(400); }
SEPARATE void prepare_entry(void) { COMPUTE(100); }

static void* work(void* unused) {
  for (;;) {
    prepare_entry();
    pthread_mutex_lock(&table_lock);
    update_table();
    pthread_mutex_unlock(&table_lock);
  }
  return unused;
}

int main(void) {
  pthread_t thread;
  for (int i = 0; i < 2; ++i) pthread_create(&thread, NULL, work, NULL);
  puts("ready");
  for (fflush(stdout); getchar() != EOF; fflush(stdout)) puts("running");
}
