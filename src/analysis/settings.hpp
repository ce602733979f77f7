#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace culprit::analysis {

/// The tolerances that give a trace its structure. Their values, and the reasons for them, are in
/// knowledge/settings.clp.
struct Settings {
  double longest_wake_s = 0;
  double working_share = 0;
  double no_share = 0;
  double least_cost = 0;
  double queue_handoffs = 0;
  double most_candidates = 0;
  double small_message_bytes = 0;
  double most_replayed = 0;
  double shortest_hang_s = 0;
  double most_replayed_timed = 0;
  double long_gap_s = 0;
  double saturated_device = 0;

  // What measuring costs, beside the prices that a recording has calibrated.
  double perf_sample_s = 0;
  double timer_sample_s = 0;
  double recorded_call_s = 0;
  double summed_call_s = 0;

  [[nodiscard]] Ns longest_wake() const { return scaled(second, longest_wake_s); }
  /// Whether `count` MPI calls that move this much together cost mostly their latency.
  [[nodiscard]] bool is_small(std::uint64_t bytes, std::uint32_t count) const {
    return static_cast<double>(bytes) < small_message_bytes * std::max(count, 1U);
  }
  /// The calls between two teams that make a queue of their hand-overs: each item is both put and taken.
  [[nodiscard]] double least_stream() const { return 2 * queue_handoffs; }
};

}  // namespace culprit::analysis
