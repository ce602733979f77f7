// A light producer keeps a worker on every core supplied with tasks of uneven size.

#include <thread>
#include <vector>

#include "channel.hpp"
#include "work.h"

namespace {

SEPARATE void run_task(int task) { COMPUTE(500 + task * 7919 % 3000); }

}  // namespace

int main() {
  const int size = static_cast<int>(std::thread::hardware_concurrency());
  Channel tasks(std::size_t{4} * size);
  std::vector<std::jthread> workers(size);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (int task = tasks.pop(); task >= 0; task = tasks.pop()) run_task(task);
    });
  }
  for (int task = 0; task < 250 * size; ++task) tasks.push(task);
  for (int i = 0; i < size; ++i) tasks.push(-1);
}
