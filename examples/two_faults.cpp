// The threads first queue for a log's lock, and then have unequal amounts to sort. FIXED 1 mends the first fault and
// FIXED 2 the second.

#include <barrier>
#include <mutex>
#include <thread>

#include "work.h"

namespace {

std::mutex log_mutex;
std::barrier phase_done(2);

SEPARATE void format_log() {
  COMPUTE(6000);  // planted: lock_contention in format_log
}

SEPARATE void sort_bucket(int size) {
  COMPUTE(size * 1000);  // planted: load_imbalance in sort_bucket
}

void work(int bucket_size) {
  for (int round = 0; round < 25; ++round) {
    {
      std::unique_lock lock(log_mutex);
      if (FIXED == 1) lock.unlock();
      format_log();
    }
    phase_done.arrive_and_wait();
    sort_bucket(FIXED == 2 ? 5 : bucket_size);
    phase_done.arrive_and_wait();
  }
}

}  // namespace

int main() {
  const std::jthread first(work, 8);
  const std::jthread second(work, 2);
}
