#pragma once

// One process's operations in the order of their streams, each with its launch. It answers what the links ask: which
// operation a stream had got to, and which had just ended.

#include "formats/gpu/hosts.hpp"

namespace culprit::formats::gpu {

/// The host's and the device's clocks agree to about this.
inline constexpr Ns clock_slack = 2 * microsecond;

/// A call on a thread, or an operation on a stream.
struct Place {
  static constexpr std::uint32_t none = ~std::uint32_t{0};
  std::uint32_t owner = none;
  std::uint32_t index = 0;

  explicit operator bool() const { return owner != none; }
  bool operator==(const Place&) const = default;
};

class Queues {
 public:
  /// Sorts the operations. It refers to both.
  Queues(const std::vector<HostThread>& threads, std::vector<Stream>& streams);

  [[nodiscard]] const Operation& operation(Place at) const { return streams_[at.owner].operations[at.index]; }
  [[nodiscard]] const ApiCall& call(Place at) const { return threads_[at.owner].calls[at.index]; }
  [[nodiscard]] Place call_with(std::uint32_t correlation) const;
  /// The first operation of the call with that correlation.
  [[nodiscard]] Place operation_with(std::uint32_t correlation) const;
  /// When it was put on its stream. Without a recorded launch, that is as early as its start allows.
  [[nodiscard]] Ns queued(Place at) const { return queued_[at.owner][at.index]; }
  /// Place::none if there is none.
  [[nodiscard]] std::uint32_t stream_with(std::int64_t id) const;

  [[nodiscard]] Place last_queued_before(std::uint32_t stream, Ns time) const;
  /// The last to end in an interval, of those that were queued by `queued_by`, and not on the stream `besides`.
  [[nodiscard]] Place last_to_end(Ns from, Ns to, Ns queued_by, std::uint32_t besides = Place::none) const;

 private:
  const std::vector<HostThread>& threads_;
  std::vector<Stream>& streams_;
  FlatMap<std::uint64_t, Place> calls_, operations_;
  std::vector<Column<Ns>> queued_;
  Column<Place> by_end_;
};

}  // namespace culprit::formats::gpu
