// The main thread starts each round with a condition variable and waits for both workers, so the workers never wait for
// each other directly. The fix deals the long documents out evenly.

#include <condition_variable>
#include <mutex>
#include <thread>

#include "work.h"

namespace {

constexpr int rounds = 30;
std::mutex mutex;
std::condition_variable started;
std::condition_variable finished;
int current_round = 0;
int unfinished = 0;

SEPARATE void parse_tables(int tables) {
  COMPUTE(tables * 1000);  // planted: load_imbalance in parse_tables
}

SEPARATE void index_words() { COMPUTE(8000); }

void work(int tables) {
  for (int round = 1; round <= rounds; ++round) {
    std::unique_lock lock(mutex);
    started.wait(lock, [&] { return current_round == round; });
    lock.unlock();
    parse_tables(tables);
    index_words();
    lock.lock();
    if (--unfinished == 0) finished.notify_one();
  }
}

}  // namespace

int main() {
  const std::jthread first(work, FIXED ? 5 : 1);
  const std::jthread second(work, FIXED ? 5 : 9);
  for (int round = 1; round <= rounds; ++round) {
    std::unique_lock lock(mutex);
    current_round = round;
    unfinished = 2;
    started.notify_all();
    finished.wait(lock, [] { return unfinished == 0; });
  }
}
