#pragma once

// The makings of a picture. They are gathered while the lanes exist, and put into words once the findings are known.

#include "analysis/summary.hpp"
#include "base/sort.hpp"
#include "diagnosis/picture.hpp"

namespace culprit::analysis {

/// The few activities that a picture tells apart.
using Shade = diagnosis::Activity;

/// What a location is doing.
struct Doing {
  Shade activity = Shade::absent;
  WaitKind kind = WaitKind::idle;
  bool is_folded = false;
  StackId stack;
  auto operator<=>(const Doing&) const = default;
};

struct Stroke {
  Ns length = 0;
  std::uint32_t period = 0;
  Doing doing;
  LocationId peer;  ///< Who ends this wait.
};

/// A wait that lost time, and that ends in an exact period.
struct Holdup {
  LocationId waiter;
  LocationId latecomer;
  Ns since = 0;  ///< From when the latecomer's path explains it.
  Ns begin = 0;
  Ns until = 0;
  Doing doing;
  ObjectId object;
};

struct Dealings {
  std::int64_t messages = 0;
  std::uint64_t bytes = 0;
  Ns waiting = 0;
};

/// By stack. The empty one has what no stack explains.
struct StackCosts {
  Ns time = 0;
  Ns waiting = 0;
  Ns blame = 0;
  Ns critical = 0;
};

struct Sketch {
  std::vector<diagnosis::Period> periods;
  std::map<LocationId, std::vector<Stroke>> rows;
  std::vector<Holdup> holdups;  ///< In order of their ends.
  std::vector<diagnosis::Leg> legs;
  std::map<std::pair<LocationId, LocationId>, Dealings> traffic;  ///< From the sender or latecomer.
  std::map<StackId, StackCosts> costs;
};

/// How much a timeline may hold, so that a page stays small enough to send. `share` is of one page.
struct Allowance {
  /// With these a whole page is a few megabytes, and opens within a second.
  static constexpr Ns most_exact = 500'000;
  static constexpr Ns most_summed = 600'000;

  explicit Allowance(double share) : exact(scaled(most_exact, share)), summed(scaled(most_summed, share)) {}
  Ns exact;
  Ns summed;
};

/// The locations that get a row, and the periods that the run is cut into. Every partition calls it.
struct Framing {
  std::set<LocationId> shown;
  std::vector<diagnosis::Period> periods;
};
Framing frame_timeline(Partition& partition, const Allowance& allowance);

/// Every partition calls it, with the parts of the critical path on its lanes. The result is on the first.
Sketch sketch_run(Partition& partition, const RunSummary& run, const std::vector<diagnosis::Leg>& legs, double share);

/// The one of these that is as long as half of their time is in. There must be one.
template <class Item, class Length>
Item typical(std::vector<Item> items, Length length) {
  sort_by(items, length);
  Ns left = 0;
  for (const Item& item : items) left += length(item);
  left /= 2;
  return *std::ranges::find_if(items, [&](const Item& item) { return (left -= length(item)) <= 0; });
}

}  // namespace culprit::analysis
