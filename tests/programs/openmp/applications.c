/* Faults as they come in applications, and not alone as in the examples. */

#include <omp.h>
#include <string.h>
#include <zlib.h>

#include "work.h"

/* The serial part is in somebody else's library. */
static void save(void) {
  enum { size = 2000000 };
  static unsigned char image[size], packed[2 * size];
  for (int frame = 0; frame < 4; ++frame) {
#pragma omp parallel for num_threads(2)
    for (unsigned i = 0; i < size; ++i) image[i] = (i * i >> 9U) % 23;
    compress(packed, &(uLongf){sizeof packed}, image, size);
  }
}

/* Steps that are long enough for a team that fits the cores. */
static void crowd(void) {
  const int threads = 32 * omp_get_num_procs();
  for (int step = 0; step < 150; ++step) {
#pragma omp parallel num_threads(threads)
    COMPUTE(40);
  }
}

/* One cause is waited for at another barrier in each third of the run. */
SEPARATE static void uneven(void) { COMPUTE(omp_get_thread_num() == 0 ? 8000 : 1000); }
static void three_places(void) {
#pragma omp parallel num_threads(2)
  {
    for (int step = 0; step < 16; ++step) {
      uneven();
#pragma omp barrier
    }
    for (int step = 0; step < 16; ++step) {
      uneven();
#pragma omp barrier
    }
    for (int step = 0; step < 16; ++step) {
      uneven();
#pragma omp barrier
    }
  }
}

int main(int count, char** words) {
  if (count > 1 && strcmp(words[1], "save") == 0) save();
  if (count > 1 && strcmp(words[1], "crowd") == 0) crowd();
  if (count > 1 && strcmp(words[1], "three_places") == 0) three_places();
}
