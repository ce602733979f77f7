/* Two threads sleep at the same time for different reasons, so mending either alone gains nothing. The argument
   says which are mended, as bits. */

#include <stdlib.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

static pthread_barrier_t step_done;
static long mended;

SEPARATE static void back_off(void) { usleep(10000); }

SEPARATE static void poll_device(void) { usleep(10001); }

static void* work(void* argument) {
  for (int step = 0; step < 25; ++step) {
    COMPUTE(10000);
    if (number_of(argument) == 0 && (mended & 1) == 0) back_off();
    if (number_of(argument) == 1 && (mended & 2) == 0) poll_device();
    pthread_barrier_wait(&step_done);
  }
  return NULL;
}

int main(int count, char** words) {
  mended = count > 1 ? strtol(words[1], NULL, 10) : 0;
  pthread_barrier_init(&step_done, NULL, 2);
  run_team(2, work);
}
