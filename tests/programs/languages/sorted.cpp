// A healthy parallel sort, whose tasks are all template code.

#include <tbb/parallel_sort.h>

#include <algorithm>
#include <vector>

int main() {
  std::vector<unsigned> keys(1U << 20U);
  unsigned state = 1;
  for (int round = 0; round < 16; ++round) {
    std::generate(keys.begin(), keys.end(), [&] { return state = state * 1664525 + 1013904223; });
    tbb::parallel_sort(keys);
  }
}
