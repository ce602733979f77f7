/* Each order takes the card reader and then the printer, and waits for the device while it holds the lock. The fix
   gives each till a reader. That gains little, since the printer is nearly as slow and is still shared. */

#include <time.h>

#include "team.h"
#include "work.h"

enum { tills = 5, orders = 30 };

static pthread_mutex_t readers[tills];
static pthread_mutex_t printer = PTHREAD_MUTEX_INITIALIZER;

SEPARATE static void charge_card(pthread_mutex_t* reader) {
  pthread_mutex_lock(reader);
  nanosleep(&(struct timespec){.tv_nsec = 4000000}, NULL); /* planted: lock_contention in charge_card */
  pthread_mutex_unlock(reader);
}

SEPARATE static void print_receipt(void) {
  pthread_mutex_lock(&printer);
  nanosleep(&(struct timespec){.tv_nsec = 3100000}, NULL);
  pthread_mutex_unlock(&printer);
}

static void* till(void* argument) {
  for (int order = 0; order < orders; ++order) {
    charge_card(&readers[FIXED ? number_of(argument) : 0]);
    print_receipt();
  }
  return NULL;
}

int main(void) {
  for (int i = 0; i < tills; ++i) pthread_mutex_init(&readers[i], NULL);
  run_team(tills, till);
}
