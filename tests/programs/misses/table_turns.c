/* A table's lock is made of a mutex and a condition, and passes to the next waiter in turn, as a database's does. The
   fix gives each thread a table. */

#include "team.h"
#include "work.h"

enum { updates = 100 };

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static struct Table {
  pthread_cond_t is_free;
  int tickets, serving;
} tables[2] = {{.is_free = PTHREAD_COND_INITIALIZER}, {.is_free = PTHREAD_COND_INITIALIZER}};

SEPARATE static void update_rows(void) { COMPUTE(4000); /* planted: lock_contention in update_rows */ }

static void* run_updates(void* argument) {
  struct Table* table = &tables[FIXED ? number_of(argument) : 0];
  for (int update = 0; update < updates; ++update) {
    pthread_mutex_lock(&guard);
    for (const int ticket = table->tickets++; table->serving != ticket;) pthread_cond_wait(&table->is_free, &guard);
    pthread_mutex_unlock(&guard);
    update_rows();
    pthread_mutex_lock(&guard);
    ++table->serving;
    pthread_cond_signal(&table->is_free);
    pthread_mutex_unlock(&guard);
  }
  return NULL;
}

int main(void) { run_team(2, run_updates); }
