/* Two threads sum zeros. Built with -O0, their registers are the same in every round, and only memory moves on. */
#include "team.h"

struct Sums {
  const signed char* values;
  long plain, squares, cubes, products;
};

static void* add_up(void* argument) {
  static const signed char zeros[2];
  struct Sums own = {.values = zeros};
  struct Sums* sums = &own;
  for (int round = 0; round < 30000000; ++round) {
    sums->plain += sums->values[0];
    sums->squares += (long)sums->values[0] * sums->values[0] + (long)sums->values[1] * sums->values[1];
    sums->cubes += (long)sums->values[1] * sums->values[1] * sums->values[1];
    sums->products += (long)sums->values[0] * sums->values[1];
  }
  return argument;
}

int main(void) { run_team(2, add_up); }
