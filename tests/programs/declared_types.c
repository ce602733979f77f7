/* Globals whose values are wrong if they are read as signed integers. */

#include <unistd.h>

volatile unsigned char brightness = 200;
volatile unsigned total = 3000000000U;
volatile short offset = -5;
struct {
  double seconds;
} volatile delay = {0.25};

int main(void) { return usleep(200000); }
