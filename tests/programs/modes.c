/* Names its states, and keeps a level and a count in globals. */

#include <culprit.h>
#include <unistd.h>

volatile double level = 0.5;
volatile int rounds;

int main(void) {
  for (; rounds < 10; rounds = rounds + 1) {
    culprit_state("fill");
    level = 2;
    usleep(30000);
    culprit_state("drain");
    level = 0.5;
    usleep(15000);
  }
}
