#pragma once

#include "base/flat_map.hpp"
#include "trace/trace.hpp"

namespace culprit::formats {

/// Adds messages to a trace's traffic, with one entry for each pair of locations.
class TrafficSums {
 public:
  explicit TrafficSums(trace::Trace& trace) : traffic_(trace.traffic) {}

  void add(trace::LocationId sender, trace::LocationId receiver, std::uint64_t bytes) {
    const auto [entry, is_new] = places_.try_emplace(word_of(sender.index, receiver.index), traffic_.size());
    trace::Traffic& sum = is_new ? traffic_.emplace_back(trace::Traffic{sender, receiver}) : traffic_[entry->second];
    ++sum.messages;
    sum.bytes += bytes;
  }

 private:
  std::vector<trace::Traffic>& traffic_;
  FlatMap<std::uint64_t, std::size_t> places_;
};

}  // namespace culprit::formats
