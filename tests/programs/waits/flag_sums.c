/* A master that waits for its three workers by adding up their flags again and again. */

#include <stdatomic.h>

#include "team.h"
#include "work.h"

static volatile char finished[101][16];
static volatile int team_size = 4;
static atomic_int round_begun;

SEPARATE static void await_team(int size, const volatile char* flags) {
  for (int sum = 0; sum < size;) {
    sum = 1;
    for (int i = 1; i < size; ++i) sum += flags[i];
  }
}

SEPARATE static void score_sites(void) { COMPUTE(20); }

static void* member(void* argument) {
  const int own = number_of(argument);
  for (int round = 1; round <= 100; ++round) {
    if (own == 0) round_begun = round;
    while (round_begun < round) continue;
    score_sites();
    finished[round][own] = 1;
    if (own == 0) await_team(team_size, finished[round]);
  }
  return NULL;
}

int main(void) { run_team(team_size, member); }
