/* Two decoders look for a new frame, and sleep for 4 ms whenever there is none, so each frame starts late. The fix
   blocks on the semaphore. */

#include <semaphore.h>
#include <time.h>

#include "team.h"
#include "work.h"

enum { frames = 100, decoders = 2 };

static sem_t arrived[decoders], decoded;

SEPARATE static void await_frame(sem_t* own) {
  const struct timespec nap = {.tv_nsec = 4000000};
  while ((FIXED ? sem_wait(own) : sem_trywait(own)) != 0) nanosleep(&nap, NULL); /* planted: polling in await_frame */
}

SEPARATE static void decode_half(void) { COMPUTE(4000); }

SEPARATE static void fetch_frame(void) { COMPUTE(200); }

static void* member(void* argument) {
  const int own = number_of(argument);
  for (int frame = 0; frame < frames && own < decoders; ++frame) {
    await_frame(&arrived[own]);
    decode_half();
    sem_post(&decoded);
  }
  for (int frame = 0; frame < frames && own == decoders; ++frame) {
    fetch_frame();
    for (int i = 0; i < decoders; ++i) sem_post(&arrived[i]);
    for (int i = 0; i < decoders; ++i) sem_wait(&decoded);
  }
  return NULL;
}

int main(void) {
  for (int i = 0; i < decoders; ++i) sem_init(&arrived[i], 0, 0);
  sem_init(&decoded, 0, 0);
  run_team(decoders + 1, member);
}
