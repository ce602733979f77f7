/* Two workers have uneven shares. A housekeeper wakes on a time-out to see whether they are done, and is joined last,
   so a replay that keeps its waits at their recorded length gains nothing. The fix deals the tiles out in turn. */

#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

enum { tiles = 200 };

static atomic_bool is_done;

SEPARATE static void shade_tile(int tile) { COMPUTE(tile * 40); /* planted: load_imbalance in shade_tile */ }

static void* shade(void* argument) {
  for (int tile = 0; tile < tiles; ++tile) {
    if ((FIXED ? tile % 2 : tile * 2 / tiles) == number_of(argument)) shade_tile(tile);
  }
  return NULL;
}

static void* keep_house(void* unused) {
  int ends[2];
  if (pipe(ends) != 0) return unused;
  while (!is_done) poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 10);
  return unused;
}

int main(void) {
  pthread_t housekeeper;
  pthread_create(&housekeeper, NULL, keep_house, NULL);
  run_team(2, shade);
  is_done = 1;
  pthread_join(housekeeper, NULL);
}
