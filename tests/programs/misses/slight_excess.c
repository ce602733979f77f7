/* Of 20 bands of a picture, one thread shades 11 and the other 9, in every frame. The fix gives each 10. */

#include "team.h"
#include "work.h"

static pthread_barrier_t frame_shown;

SEPARATE static void shade_bands(int bands) { COMPUTE(bands * 900); /* planted: load_imbalance in shade_bands */ }

static void* painter(void* argument) {
  const int uneven_bands = 9 + 2 * number_of(argument);
  for (int frame = 0; frame < 120; ++frame) {
    shade_bands(FIXED ? 10 : uneven_bands);
    pthread_barrier_wait(&frame_shown);
  }
  return NULL;
}

int main(void) {
  pthread_barrier_init(&frame_shown, NULL, 2);
  run_team(2, painter);
}
