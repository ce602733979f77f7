#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

namespace culprit {

/// Runs `body(0)` to `body(count - 1)` at the same time, one thread each, so they may wait for one another.
template <class Body>
void in_parallel(std::size_t count, Body body) {
  std::vector<std::future<void>> others;
  for (std::size_t i = 1; i < count; ++i) others.push_back(std::async(std::launch::async, body, i));
  if (count > 0) body(0);
  for (auto& other : others) other.get();
}

inline std::size_t usable_cores() {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                     : std::max(std::thread::hardware_concurrency(), 1U);
}

/// Runs `body(0)` to `body(count - 1)` in any order, on as many threads as there are cores.
template <class Body>
void for_each_on_cores(std::size_t count, Body body) {
  std::atomic<std::size_t> next = 0;
  in_parallel(std::min(count, usable_cores()), [&](std::size_t /*thread*/) {
    for (std::size_t i = next++; i < count; i = next++) body(i);
  });
}

}  // namespace culprit
