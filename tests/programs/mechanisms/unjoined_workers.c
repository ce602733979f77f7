/* Two workers have unequal shares. Nobody joins them: the main thread looks now and then whether they are done. */

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "work.h"

static atomic_int finished;

SEPARATE static void render_block(long size) { COMPUTE(size); }

static void* run(void* is_large) {
  render_block(is_large ? 800000 : 200000);
  ++finished;
  return NULL;
}

int main(void) {
  for (int i = 0; i < 2; ++i) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, i == 0 ? NULL : &finished);
    pthread_detach(thread);
  }
  while (finished < 2) usleep(20000);
}
