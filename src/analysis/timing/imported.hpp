#pragma once

// An imported location has no CPU times, so what it did follows from its calls, waits and slices alone.

#include "analysis/timing/tally.hpp"

namespace culprit::analysis {

/// Of a call's time after its wait.
inline Activity activity_of(const Call& call) {
  if (call.rest == Rest::work) return Activity::work;
  if (call.action == Action::sleep) return Activity::sleep;
  if (call.action == Action::io && call.rest == Rest::usual) return Activity::io;
  return call.paradigm == Paradigm::mpi ? Activity::transfer : Activity::sync;
}

/// Calls `add(activity, stack, time)` for all that is not waiting. Without slices, work comes with no stack.
template <class Add>
Amounts walk_interval(const Lane& lane, Ns from, Ns to, Add add) {
  from = std::max(from, lane.location.begin);
  to = std::min(to, lane.location.end);
  if (from >= to) return {};
  const CallRow* row = lane.rows.begin() + lane.call_after(from);
  const Wait* wait = lane.waits.begin() + lane.wait_after(from);
  const Column<trace::Slice>& slices = lane.timeline.slices;
  const trace::Slice* next_slice = slices.begin() + lane.slice_after(from);
  Amounts amounts;
  for (Ns now = from;; ++row) {
    const Ns gap_end = row == lane.rows.end() ? to : std::min(row->begin, to);
    while (now < gap_end) {
      while (next_slice != slices.end() && next_slice->time <= now) ++next_slice;
      const Ns until = next_slice == slices.end() ? gap_end : std::min(Ns{next_slice->time}, gap_end);
      add(Activity::work, next_slice == slices.begin() ? StackId() : next_slice[-1].stack, until - now);
      amounts.busy += until - std::exchange(now, until);
    }
    if (now >= to) break;
    const Ns end = std::min(row->end, to);
    if (wait != lane.waits.end() && wait->until <= row->end) {
      const Ns until = std::min((wait++)->until, end);
      amounts.waiting += until - std::exchange(now, until);
    }
    if (now == end) continue;
    const Call& call = lane.calls.shapes[row->shape];
    const Activity activity = activity_of(call);
    add(activity, call.stack, end - now);
    amounts.busy += is_busy(activity) ? end - now : 0;
    now = end;
  }
  amounts.active = to - from - amounts.waiting;
  return amounts;
}

/// Calls `visit(index, wait)` for each call from `first` to before `last`. The wait is null if it has none.
template <class Visit>
void for_each_call(const Lane& lane, std::size_t first, std::size_t last, Visit visit) {
  if (first >= last) return;
  const Wait* wait = lane.waits.begin() + lane.wait_after(lane.rows[first].begin);
  for (std::size_t i = first; i < last; ++i) visit(i, wait != lane.waits.end() && wait->call == i ? wait++ : nullptr);
}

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
  return (index + 1) * 2 + (activity == Activity::work ? 0 : 1);
}
inline std::size_t keys_for(const trace::Code& code) { return (code.size() + 1) * 2; }

/// For long intervals. The ledger, with `keys_for` keys, is scratch space.
void tally_interval(const Lane& lane, Ns from, Ns to, Ledger& ledger, Tally& tally);

}  // namespace culprit::analysis
