/* Every thread's work is to wait for a device, and they all do so at once. */

#include <unistd.h>

#include "team.h"
#include "work.h"

static pthread_barrier_t step_done;

SEPARATE static void query_device(void) { usleep(20000); }

static void* poll_devices(void* argument) {
  (void)argument;
  for (int step = 0; step < 25; ++step) {
    query_device();
    pthread_barrier_wait(&step_done);
  }
  return NULL;
}

int main(void) {
  pthread_barrier_init(&step_done, NULL, 6);
  run_team(6, poll_devices);
}
