// A client and a server take turns for every small item. The fix sends a thousand items in each turn.

#include <condition_variable>
#include <mutex>
#include <thread>

#include "work.h"

namespace {

constexpr int batch = FIXED ? 1000 : 1;
std::mutex mutex;
std::condition_variable turn_changed;
int turn = 0;

SEPARATE void take_turn(int me) {
  std::unique_lock lock(mutex);
  turn = 1 - me;
  turn_changed.notify_one();                                // planted: fine_granularity in take_turn
  turn_changed.wait(lock, [&] { return turn != 1 - me; });  // planted: fine_granularity in take_turn
}

SEPARATE void handle_items() { COMPUTE(2 * batch); }

}  // namespace

int main() {
  const std::jthread server([] {
    {
      std::unique_lock lock(mutex);
      turn_changed.wait(lock, [] { return turn != 0; });
    }
    for (; turn >= 0; take_turn(1)) handle_items();
  });
  for (int item = 0; item < 15'000; item += batch) {
    handle_items();
    take_turn(0);
  }
  const std::lock_guard lock(mutex);
  turn = -1;
  turn_changed.notify_one();
}
