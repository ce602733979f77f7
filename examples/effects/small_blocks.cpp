// Each worker has a tally of its own, and the two lie side by side on the heap. The fix pads them.

#include <atomic>
#include <thread>
#include <vector>

#include "work.h"

namespace {

struct alignas(FIXED ? 64 : 8) Tally {
  std::atomic<long> hits;
};

SEPARATE void search(Tally& tally) {
  for (int i = 0; i < 50'000'000; ++i) {
    COMPUTE(0.01);
    tally.hits.fetch_add(1, std::memory_order_relaxed);  // planted: false_sharing in search
  }
}

}  // namespace

int main() {
  std::vector<Tally> tallies(2);
  const std::jthread other(search, std::ref(tallies[1]));
  search(tallies[0]);
}
