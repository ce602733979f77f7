/* Two threads each count in a field of their own, but the fields are neighbours. The fix gives each a cache line. */

#include <stdatomic.h>

#include "team.h"
#include "work.h"

static struct {
  _Alignas(64) atomic_long received;
  _Alignas(FIXED ? 64 : 8) atomic_long sent;
} statistics;

SEPARATE static void count_packets(atomic_long* counter) {
  for (int packet = 0; packet < 45000000; ++packet) {
    atomic_fetch_add(counter, 1); /* planted: false_sharing in count_packets */
  }
}

static void* run_side(void* argument) {
  count_packets(number_of(argument) == 0 ? &statistics.received : &statistics.sent);
  return NULL;
}

int main(void) { run_team(2, run_side); }
