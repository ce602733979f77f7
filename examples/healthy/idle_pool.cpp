// Two threads work while a pool of six is parked and a monitor wakes now and then.

#include <chrono>
#include <thread>
#include <vector>

#include "channel.hpp"
#include "work.h"

namespace {

SEPARATE void crunch() { COMPUTE(500'000); }

}  // namespace

int main() {
  Channel jobs(8);
  std::vector<std::jthread> pool(6);
  for (std::jthread& thread : pool) thread = std::jthread([&] { jobs.pop(); });
  const std::jthread monitor([](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  });
  {
    const std::jthread first(crunch);
    const std::jthread second(crunch);
  }
  for (std::size_t i = 0; i < pool.size(); ++i) jobs.push(-1);
}
