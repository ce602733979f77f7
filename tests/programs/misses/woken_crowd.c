/* A dispatcher broadcasts each ticket to 40 sleeping clerks, of which one gets it. The fix signals one clerk. */

#include "team.h"
#include "work.h"

enum { clerks = 40, tickets = 1200 };

static pthread_mutex_t desk = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t bell = PTHREAD_COND_INITIALIZER;
static int issued, taken;

SEPARATE static void parse_ticket(void) { COMPUTE(60); }

SEPARATE static void handle_ticket(void) { COMPUTE(25); }

SEPARATE static void issue_ticket(void) {
  pthread_mutex_lock(&desk);
  const int is_last = ++issued == tickets;
  pthread_mutex_unlock(&desk);
  (FIXED && !is_last ? pthread_cond_signal : pthread_cond_broadcast)(&bell); /* planted: wakeups in issue_ticket */
}

static int take_ticket(void) {
  pthread_mutex_lock(&desk);
  while (taken == issued && issued < tickets) pthread_cond_wait(&bell, &desk);
  const int has_one = taken < issued;
  taken += has_one;
  pthread_mutex_unlock(&desk);
  return has_one;
}

static void* clerk(void* unused) {
  while (take_ticket()) handle_ticket();
  return unused;
}

int main(void) {
  pthread_t pool[clerks];
  for (int i = 0; i < clerks; ++i) pthread_create(&pool[i], NULL, clerk, NULL);
  for (int ticket = 0; ticket < tickets; ++ticket) {
    parse_ticket();
    issue_ticket();
  }
  for (int i = 0; i < clerks; ++i) pthread_join(pool[i], NULL);
}
