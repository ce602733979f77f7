/* Sorts batches through a function pointer. Insertion is the quicker way for small ones, but the batches are large. */

#include "clock.h"
#include "work.h"

int batch_size = 2000;

SEPARATE void sort_by_insertion(unsigned* values, int count) {
  for (int i = 1; i < count; ++i) {
    const unsigned value = values[i];
    int at = i;
    for (; at > 0 && values[at - 1] > value; --at) values[at] = values[at - 1];
    values[at] = value;
  }
}

static int compare(const void* a, const void* b) {
  return (*(const unsigned*)a > *(const unsigned*)b) - (*(const unsigned*)a < *(const unsigned*)b);
}

SEPARATE void sort_by_merging(unsigned* values, int count) { qsort(values, count, sizeof *values, compare); }

void (*sort)(unsigned*, int) = sort_by_insertion;

int main(int argc, char** argv) {
  static unsigned values[2000];
  unsigned dice = 1;
  long batches = 0;
  for (const double end = deadline_from(argc, argv); seconds_now() < end; ++batches) {
    for (int i = 0; i < batch_size; ++i) values[i] = dice = dice * 1664525 + 1013904223;
    sort(values, batch_size);
    if (values[0] > values[batch_size / 2] || values[batch_size / 2] > values[batch_size - 1]) return 1;
  }
  printf("%ld steps\n", batches);
}
