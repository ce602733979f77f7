#pragma once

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

}  // namespace culprit
