// A pool worker spins for a job that never comes, while the main thread works.
#include <atomic>
#include <thread>

#include "work.h"

namespace {

std::atomic<bool> stop;

SEPARATE void poll_for_jobs() {
  while (!stop.load()) continue;
}

SEPARATE void own_work() { COMPUTE(400'000); }

}  // namespace

int main() {
  const std::jthread worker(poll_for_jobs);
  own_work();
  stop = true;
}
