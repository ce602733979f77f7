#pragma once

#include <vector>

#include "analysis/causes/groups.hpp"

namespace culprit::analysis {

/// The moments that lie in any of some intervals.
class Cover {
 public:
  Cover() = default;
  explicit Cover(Intervals intervals) {
    std::erase_if(intervals, [](const auto& one) { return one.second <= one.first; });
    intervals_ = unite(std::move(intervals));
    for (const auto& [from, to] : intervals_) before_.push_back(before_.back() + to - from);
  }

  [[nodiscard]] const Intervals& intervals() const { return intervals_; }
  [[nodiscard]] Ns length() const { return before_.back(); }
  [[nodiscard]] Ns within(Ns from, Ns to) const { return to > from ? until(to) - until(from) : 0; }

  /// Calls `visit(begin, end, is_covered)` for each part of the interval, in order.
  template <class Visit>
  void divide(Ns from, Ns to, Visit visit) const {
    for (std::size_t i = after(from); from < to && i < intervals_.size() && intervals_[i].first < to; ++i) {
      if (intervals_[i].first > from) visit(from, intervals_[i].first, false);
      const Ns end = std::min(to, intervals_[i].second);
      visit(std::max(from, intervals_[i].first), end, true);
      from = end;
    }
    if (from < to) visit(from, to, false);
  }

 private:
  [[nodiscard]] std::size_t after(Ns time) const {
    return std::ranges::upper_bound(intervals_, time, {}, &std::pair<Ns, Ns>::second) - intervals_.begin();
  }
  [[nodiscard]] Ns until(Ns time) const {
    const std::size_t i = after(time);
    return before_[i] + (i < intervals_.size() ? std::max<Ns>(time - intervals_[i].first, 0) : 0);
  }

  Intervals intervals_;
  std::vector<Ns> before_{0};
};

}  // namespace culprit::analysis
