/* Each thread sums the moments of its own readings with plain stores, in a record of a cache line's size. The array
   starts in the middle of a line, so one thread's sums share it with the other's bounds. The fix pads the records.
   flags: -O0 */

#include <stdlib.h>

#include "team.h"
#include "work.h"

enum { line_bytes = 64 };

struct moments {
  long next, end, stride, seed;
  long first, second, third, fourth;
  long padding[FIXED ? 16 : 0];
};

static struct moments* records;

static void* sum_moments(void* argument) {
  struct moments* own = &records[number_of(argument)];
  for (; own->next < own->end; own->next += own->stride) { /* planted: false_sharing in sum_moments */
    const long reading = (own->next ^ own->seed) % 16;     /* planted: false_sharing in sum_moments */
    own->first += reading;                                 /* planted: false_sharing in sum_moments */
    own->second += reading * reading;                      /* planted: false_sharing in sum_moments */
    own->third += reading * reading * reading;             /* planted: false_sharing in sum_moments */
    own->fourth += reading * reading * reading * reading;  /* planted: false_sharing in sum_moments */
  }
  return NULL;
}

int main(void) {
  char* block = aligned_alloc(line_bytes, 2 * sizeof *records + line_bytes);
  records = (struct moments*)(block + line_bytes / 2);
  for (int i = 0; i < 2; ++i) records[i] = (struct moments){.end = 60000000, .stride = 1, .seed = i};
  run_team(2, sum_moments);
  free(block);
}
