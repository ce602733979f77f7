#pragma once

// Reads the account of one location's time. Only a lane with CPU times stores how its gaps and calls divide. For any
// other that follows from its calls, waits and slices, so it keeps nothing for each call.

#include "analysis/partition.hpp"

namespace culprit::analysis {

struct Segment {
  Ns time = 0;
  Activity activity = Activity::user;
  bool on_core = false;
  StackId stack;               ///< None where only samples can say.
  const Call* call = nullptr;  ///< Its shape, with the object. Null between calls.
};

/// Takes a fraction of each of some parts in turn, so that the results add up to that fraction of their sum exactly.
class Fraction {
 public:
  Fraction(Ns part, Ns whole) : part_(part), whole_(whole) {}

  Ns of(Ns time) {
    sum_ += time;
    const Ns total = part_ == whole_ ? sum_ : portion(sum_, part_, whole_);
    return total - std::exchange(given_, total);
  }
  /// What is left of the part.
  [[nodiscard]] Ns rest() const { return part_ - given_; }

 private:
  Ns part_;
  Ns whole_;
  Ns sum_ = 0;
  Ns given_ = 0;
};

/// What a call's time after its wait is for, as far as the call alone says.
inline Activity activity_of(const Call& call) {
  if (call.rest == Rest::work) return Activity::user;
  if (call.action == Action::sleep) return Activity::sleep;
  if (call.action == Action::io && call.rest == Rest::usual) return Activity::io;
  const bool is_collective = call.paradigm == Paradigm::device && call.action == Action::meet;
  return call.paradigm == Paradigm::mpi || is_collective ? Activity::transfer : Activity::sync;
}

/// Of a call's time after its wait, `part` in `whole`.
inline CallTime part_of(CallTime time, Ns part, Ns whole) {
  Fraction fraction(part, whole);
  for (Ns* field : {&time.on_core, &time.off_core, &time.measuring}) *field = fraction.of(*field);
  return time;
}

/// The part of a call from `ready`, when its wait ended, as far as that lies in the interval. `wait_cpu` is whole.
/// It is the innermost step of every walk.
[[gnu::always_inline]] inline CallTime call_time(const Lane& lane, std::size_t index, Ns ready, Ns from, Ns to) {
  const CallRow& row = lane.rows[index];
  const Ns part = overlap(ready, row.end, from, to);
  if (!lane.has_cpu_times) {
    const Call& call = lane.calls.shapes[row.shape];
    const Activity activity = activity_of(call);
    const bool blocks = activity == Activity::io || activity == Activity::sleep || call.paradigm == Paradigm::device;
    return {.on_core = blocks ? 0 : part, .off_core = blocks ? part : 0, .activity = activity};
  }
  return part_of(lane.call_times[index], part, row.end - ready);
}

/// The interval must lie between two calls.
inline GapTime gap_time(const Lane& lane, Ns from, Ns to) {
  GapTime sum{.begin = from, .end = to};
  if (!lane.has_cpu_times) sum.user = to - from;
  if (!lane.has_cpu_times || from >= to) return sum;
  const Column<GapTime>& all = lane.gap_times;
  for (std::size_t i = search_from(all, lane.gap_hint, [from](const GapTime& gap) { return gap.end <= from; });
       i < all.size() && all[i].begin < to; ++i) {
    Fraction fraction(overlap(all[i].begin, all[i].end, from, to), all[i].end - all[i].begin);
    for (const auto part : {&GapTime::user, &GapTime::kernel, &GapTime::fault, &GapTime::spin, &GapTime::sync,
                            &GapTime::measuring, &GapTime::blocked})
      sum.*part += fraction.of(all[i].*part);
  }
  return sum;
}

/// Calls `visit(index, wait)` for each call from `first` to before `last`. The wait is null if it has none.
template <class Visit>
void for_each_call(const Lane& lane, std::size_t first, std::size_t last, Visit visit) {
  if (first >= last) return;
  const Wait* wait = lane.waits.begin() + lane.wait_after(lane.rows[first].begin);
  for (std::size_t i = first; i < last; ++i) visit(i, wait != lane.waits.end() && wait->call == i ? wait++ : nullptr);
}

namespace detail {

template <bool HasCpuTimes, class Visit>
void walk_segments(const Lane& lane, Ns from, Ns to, Visit& visit) {
  const CallRow* row = lane.rows.begin() + lane.call_after(from);
  const Wait* wait = lane.waits.begin() + lane.wait_after(from);
  const Column<trace::Slice>& slices = lane.timeline.slices;
  const trace::Slice* next_slice = slices.begin() + lane.slice_after(from);
  const Call* call = nullptr;
  const auto add = [&](Ns time, Activity activity, bool on_core, StackId stack = {}) {
    if (time > 0) visit(Segment{time, activity, on_core, stack, call});
  };
  for (Ns now = from;; ++row) {
    const Ns gap_end = row == lane.rows.end() ? to : std::min(row->begin, to);
    call = nullptr;
    if (HasCpuTimes && now < gap_end) {
      const GapTime gap = gap_time(lane, std::exchange(now, gap_end), gap_end);
      add(gap.user, Activity::user, true);
      add(gap.kernel, Activity::kernel, true);
      add(gap.fault, Activity::fault, true);
      add(gap.spin, Activity::spin, true);
      add(gap.sync, Activity::sync, true);
      add(gap.measuring, Activity::measuring, true);
      add(gap.blocked, Activity::blocked, false);
      add(gap.end - gap.begin - gap.cpu() - gap.blocked, Activity::runnable, false);
    }
    while (now < gap_end) {
      while (next_slice != slices.end() && next_slice->time <= now) ++next_slice;
      const Ns until = next_slice == slices.end() ? gap_end : std::min(Ns{next_slice->time}, gap_end);
      add(until - now, Activity::user, true, next_slice == slices.begin() ? StackId() : next_slice[-1].stack);
      now = until;
    }
    if (now >= to) return;

    call = &lane.calls.shapes[row->shape];
    const auto index = static_cast<std::size_t>(row - lane.rows.begin());
    const Ns end = std::min(row->end, to);
    Ns ready = row->begin;
    if (wait != lane.waits.end() && wait->until <= row->end) {
      ready = wait->until;
      const Ns waited = std::min(ready, end) - now;
      const Ns on_core = HasCpuTimes ? portion(lane.call_times[index].wait_cpu, waited, ready - row->begin) : 0;
      const Activity activity = (wait++)->is_idle ? Activity::idle : Activity::wait;
      add(on_core, activity, true, call->stack);
      add(waited - on_core, activity, false, call->stack);
      now += waited;
    } else if (HasCpuTimes && wait != lane.waits.begin() && wait[-1].call == index) {
      ready = wait[-1].until;
    }
    const CallTime time = call_time(lane, index, ready, now, end);
    add(time.on_core, time.activity, true, call->stack);
    add(time.off_core, time.activity, false, call->stack);
    if (HasCpuTimes) {
      add(time.measuring, Activity::measuring, true);
      add(end - now - time.on_core - time.off_core - time.measuring, Activity::runnable, false);
    }
    now = end;
  }
}

/// A large trace spends a fifth of its time here. Left to itself, GCC stops inlining `visit` once the unit is large.
template <class Visit>
[[gnu::flatten]] void walk_traced_segments(const Lane& lane, Ns from, Ns to, Visit& visit) {
  walk_segments<false>(lane, from, to, visit);
}

}  // namespace detail

/// Calls `visit(segment)` for all that the location did in an interval. The segments' times add up to the part of the
/// interval in which it was alive, in whole nanoseconds.
template <class Visit>
void for_each_segment(const Lane& lane, Ns from, Ns to, Visit visit) {
  from = std::max(from, lane.location.begin);
  to = std::min(to, lane.location.end);
  if (from >= to) return;
  if (lane.has_cpu_times) return detail::walk_segments<true>(lane, from, to, visit);
  detail::walk_traced_segments(lane, from, to, visit);
}

}  // namespace culprit::analysis
