#pragma once

// Passes over all locations at once take the run one slab of time after another, which bounds their memory.

#include <algorithm>
#include <limits>

#include "base/exchange.hpp"
#include "base/units.hpp"

namespace culprit {

/// Finds slabs that hold about equally many items. They do not depend on the partitioning.
class SlabCutter {
 public:
  /// `items` is about how many a slab should hold.
  SlabCutter(Exchange& exchange, std::size_t items) : mail_(exchange), step_(std::max<std::size_t>(items / 64, 1)) {}

  /// One location's items, which are in order of time.
  template <class TimeOf>
  void add(std::size_t location, std::size_t count, TimeOf time_of) {
    for (std::size_t i = location * 2654435761U % step_; i < count; i += step_) mail_.send_to_all(time_of(i));
  }

  /// Every partition calls it. A slab runs from just after one bound up to the next; the outer bounds are unlimited.
  std::vector<Ns> cut() {
    std::vector<Ns> times = mail_.deliver();
    std::ranges::sort(times);
    std::vector<Ns> bounds{std::numeric_limits<Ns>::min()};
    for (std::size_t i = 64; i + 32 < times.size(); i += 64) {
      if (times[i] > bounds.back()) bounds.push_back(times[i]);
    }
    bounds.push_back(std::numeric_limits<Ns>::max());
    return bounds;
  }

 private:
  Mail<Ns> mail_;
  std::size_t step_;
};

/// Few enough to stay in the processor's cache, and enough to be worth a visit to every location.
inline std::size_t items_in_slab(std::size_t locations) { return std::max<std::size_t>(8192, 16 * locations); }

}  // namespace culprit
