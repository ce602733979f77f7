#pragma once

// Where a latecomer itself waited, that share of a cost passes back to its earlier waits, and from them on down the
// chain. Costs only ever pass back in time, so the slabs are settled from the last to the first. A chain can cross
// partitions at every link, so each slab's links come together on the first partition.

#include <span>

#include "analysis/partition.hpp"

namespace culprit::analysis {

/// Divides an amount in proportion to weights that come one at a time, and leaves no remainder.
class Spreader {
 public:
  Spreader(Ns amount, Ns weight) : amount_(amount), weight_(weight), each_(ratio(amount, weight)) {}

  Ns take(Ns weight) {
    seen_ += weight;
    const Ns total = seen_ >= weight_ ? amount_ : std::min(scaled(seen_, each_), amount_);
    return total - std::exchange(given_, total);
  }

 private:
  Ns amount_;
  Ns weight_;
  double each_;
  Ns seen_ = 0;
  Ns given_ = 0;
};

/// How the cost of one share of a wait divides.
struct Division {
  LocationId waiter;
  std::uint32_t wait = 0;  ///< Among the waiter's in this slab.
  Ns before = 0;           ///< The cost of the wait's earlier shares.
  Ns cost = 0;
  double passes = 0;       ///< The share that passes back.
  Ns inner = 0;            ///< The time of the latecomer's waits that are in this slab.
  Ns outer = 0;            ///< And of those before it.
  std::uint32_t runs = 0;  ///< Of the inner ones.
};

/// Some of a latecomer's waits, as far as they are within an interval.
struct Run {
  LocationId location;
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  Ns from = 0;
  Ns to = 0;
};

class Chains {
 public:
  explicit Chains(Partition& partition);
  ~Chains();
  Chains(const Chains&) = delete;
  Chains& operator=(const Chains&) = delete;

  /// Moves on to the waits that end after `begin` and have not been settled.
  void open_slab(Ns begin);
  /// Those of one of this partition's lanes, as indices.
  [[nodiscard]] std::pair<std::uint32_t, std::uint32_t> waits_of(LocationId id) const;

  /// Adds a share whose latecomer is on this partition. `earlier` are the waits to which its cost can pass.
  void add(Division division, std::span<const Run> earlier);
  /// Every partition calls it. Returns the cost that stays with each share, in the order in which they were added.
  const std::vector<Ns>& settle();

  /// The cost that no share has. It is on the first partition.
  [[nodiscard]] Ns idle() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace culprit::analysis
