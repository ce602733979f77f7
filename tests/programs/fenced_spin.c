/* A spin wait whose registers change with each event, so that only its instructions can show what it is. */

#include <pthread.h>

#include "work.h"

enum { events = 400 };
static volatile int posted;

#define LOOK                               \
  __asm__ volatile("lock orq $0, (%rsp)"); \
  if (posted >= event) return

SEPARATE static void await_event(int event) {
  for (;;) {
    LOOK;
    LOOK;
    LOOK;
    LOOK;
    LOOK;
    LOOK;
    LOOK;
    LOOK;
  }
}

static void* listen_for_events(void* nothing) {
  for (int event = 1; event <= events; ++event) await_event(event);
  return nothing;
}

int main(void) {
  pthread_t listener;
  pthread_create(&listener, NULL, listen_for_events, NULL);
  for (int event = 1; event <= events; ++event) {
    COMPUTE(1000);
    posted = event;
  }
  pthread_join(listener, NULL);
}
