#pragma once

// Segments, added up by activity and stack.

#include <map>

#include "analysis/accounting/segments.hpp"

namespace culprit::analysis {

struct Item {
  Activity activity = Activity::user;
  StackId stack;
  bool is_sample = false;  ///< Only in a tally: a weight, by which the activity's time with no stack is divided.
  auto operator<=>(const Item&) const = default;
};

/// Tallies add up, so short intervals with no sample of their own still count.
using Tally = std::map<Item, Ns>;
/// Time by activity and stack. It leaves out waiting.
using Profile = std::map<Item, Ns>;

struct Amounts {
  Ns active = 0;  ///< All but waiting.
  Ns waiting = 0;
  Ns busy = 0;  ///< The part of `active` that was computing, I/O or sleep.

  Amounts& operator+=(const Amounts& more) {
    return *this = {active + more.active, waiting + more.waiting, busy + more.busy};
  }
};

/// Calls `add(activity, stack, time)` for all that is not waiting.
template <class Add>
Amounts walk_interval(const Lane& lane, Ns from, Ns to, Add add) {
  Amounts amounts;
  for_each_segment(lane, from, to, [&](const Segment& segment) {
    if (is_waiting(segment.activity)) {
      amounts.waiting += segment.time;
      return;
    }
    amounts.active += segment.time;
    amounts.busy += is_busy(segment.activity) ? segment.time : 0;
    add(segment.activity, segment.stack, segment.time);
  });
  return amounts;
}

/// Adds `times` copies of the interval to the tally, if one is given, and returns the amounts of one.
Amounts add_interval(const Lane& lane, Ns from, Ns to, Tally* tally, Ns times = 1);

/// Divides each activity's time that has no stack by that activity's samples. Kernel time that has too few gets the
/// trace's stand-in.
Profile resolve(const Trace& trace, const Tally& tally);

Ns time_in(const Profile& profile, std::initializer_list<Activity> activities);

/// The time that the program's own code asked for: computing, system calls, faults, I/O and sleep.
Ns busy_time(const Profile& profile);

/// Adds up time by a dense key, without allocating, and is cheap to empty.
class Ledger {
 public:
  struct Line {
    std::uint32_t key;
    Item item;  ///< The first under its key.
    Ns time;
  };

  explicit Ledger(std::size_t keys) : places_(keys) {}

  void add(std::uint32_t key, Item item, Ns time) {
    if (places_[key] == 0) {
      lines_.push_back({key, item, time});
      places_[key] = static_cast<std::uint32_t>(lines_.size());
    } else {
      lines_[places_[key] - 1].time += time;
    }
  }
  /// Its position among the lines plus one, or 0.
  [[nodiscard]] std::uint32_t place_of(std::uint32_t key) const { return places_[key]; }
  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }
  void clear() {
    for (const Line& line : lines_) places_[line.key] = 0;
    lines_.clear();
  }

 private:
  std::vector<std::uint32_t> places_;
  std::vector<Line> lines_;
};

/// A stack has at most one activity besides work.
inline std::uint32_t key_of(std::uint32_t index, Activity activity) {
  return (index + 1) * 2 + (activity == Activity::user ? 0 : 1);
}
inline std::size_t keys_for(const trace::Code& code) { return (code.size() + 1) * 2; }

/// For long intervals. The ledger, with `keys_for` keys, is scratch space.
void tally_interval(const Lane& lane, Ns from, Ns to, Ledger& ledger, Tally& tally);

}  // namespace culprit::analysis
