// Two threads update one histogram under a mutex, hundreds of thousands of times. The fix gives each its own.

#include <array>
#include <mutex>
#include <thread>

#include "work.h"

namespace {

struct alignas(128) Histogram {
  std::mutex mutex;
};

std::array<Histogram, 2> histograms;

SEPARATE void rebin() {
  COMPUTE(3);  // planted: lock_contention in rebin
}

SEPARATE void measure() { COMPUTE(0.5); }

void collect(int me) {
  for (int sample = 0; sample < 60'000; ++sample) {
    measure();
    const std::lock_guard lock(histograms[FIXED ? me : 0].mutex);
    rebin();
  }
}

}  // namespace

int main() {
  const std::jthread first(collect, 0);
  const std::jthread second(collect, 1);
}
