#pragma once

// Two locations that seldom meet have long paths to compare. Running totals at every so many calls spare most of the
// walk along one.

#include "analysis/accounting/tally.hpp"

namespace culprit::analysis {

class PrefixSums {
 public:
  /// As `walk_interval`, but the time of one item may come as a sum. It is always for the same lane.
  template <class Add>
  Amounts walk(const Lane& lane, Ns from, Ns to, Add add) {
    const std::size_t first = lane.call_after(from) / spacing + 1;
    const std::size_t reach = (first + least_skipped) * spacing;
    if (reach >= lane.rows.size() || lane.rows[reach].begin >= to || !build(lane))
      return walk_interval(lane, from, to, add);
    Amounts amounts = walk_interval(lane, from, lane.rows[first * spacing].begin, add);
    const std::size_t last = std::max((lane.call_after(to) - 1) / spacing, first);
    Ns active = 0;
    for (std::size_t i = 0; i < items_.size(); ++i) {
      const Ns time = totals_[last * items_.size() + i] - totals_[first * items_.size() + i];
      if (time > 0) add(items_[i].activity, items_[i].stack, time);
      active += time;
      amounts.busy += is_busy(items_[i].activity) ? time : 0;
    }
    const Ns between = lane.rows[last * spacing].begin - lane.rows[first * spacing].begin;
    const Amounts tail = walk_interval(lane, lane.rows[last * spacing].begin, to, add);
    return {amounts.active + active + tail.active, amounts.waiting + between - active + tail.waiting,
            amounts.busy + tail.busy};
  }

 private:
  static constexpr std::size_t spacing = 32;
  /// A path that would skip fewer of those stretches than this is quicker to walk.
  static constexpr std::size_t least_skipped = 3;
  /// With more, the totals would take as much room as the calls.
  static constexpr std::size_t most_items = 48;

  /// False if the lane does too many different things.
  bool build(const Lane& lane) {
    if (std::exchange(is_built_, true)) return !items_.empty();
    const auto place_of = [&](Item item) {
      return static_cast<std::size_t>(std::ranges::find(items_, item) - items_.begin());
    };
    walk_interval(lane, lane.location.begin, lane.location.end, [&](Activity activity, StackId stack, Ns /*time*/) {
      if (items_.size() <= most_items && place_of({activity, stack}) == items_.size())
        items_.push_back({activity, stack});
    });
    if (items_.size() > most_items) items_.clear();
    std::vector<Ns> sums(items_.size());
    totals_.reserve((lane.rows.size() / spacing + 1) * sums.size());
    for (std::size_t row = 0; row < lane.rows.size() && !items_.empty(); row += spacing) {
      walk_interval(lane, lane.rows[row - std::min(row, spacing)].begin, lane.rows[row].begin,
                    [&](Activity activity, StackId stack, Ns time) { sums[place_of({activity, stack})] += time; });
      for (const Ns sum : sums) totals_.push_back(sum);
    }
    return !items_.empty();
  }

  bool is_built_ = false;
  std::vector<Item> items_;
  Column<Ns> totals_;  ///< For each mark, of each item.
};

}  // namespace culprit::analysis
