#include "formats/chrome/threads.hpp"

#include <queue>

#include "formats/events/thread_records.hpp"

namespace culprit::formats::chrome {
namespace {

using events::Damage;
using events::RegionId;

/// A flow's end that is not bound to the slice around it belongs to the next one.
void place_points(Thread& thread) {
  for (Point& point : thread.points) {
    if (point.kind != Point::Kind::flow_before_slice) continue;
    const Slice* next = std::ranges::lower_bound(thread.slices, point.time, {}, &Slice::begin);
    const Slice* last = next == thread.slices.begin() ? nullptr : next - 1;
    // Hand-written tracers leave the binding out where they mean the slice around it.
    const bool is_within =
        last != nullptr && last->end >= point.time && (next == thread.slices.end() || next->begin > last->end);
    if (next != thread.slices.end() && !is_within) point.time = next->begin;
    point.kind = Point::Kind::flow_end;
  }
  std::ranges::sort(thread.points, {}, [](const Point& point) {
    return std::tuple(point.time, point.kind > Point::Kind::flow_step, point.order);
  });
}

class Sweep {
 public:
  Sweep(events::Track& track, Ns base) : track_(track), base_(base) {}

  void run(const Thread& thread) {
    const Slice* next = thread.slices.begin();
    const auto enter_until = [&](Ns time) {
      for (; next != thread.slices.end() && next->begin <= time; ++next) {
        leave_until(next->begin);
        track_.enter(next->begin + base_, RegionId(next->region));
        if (next->kind != Slice::Kind::unclosed) open_.emplace(-next->end, next);
      }
    };
    for (const Point& point : thread.points) {
      enter_until(point.time - 1);
      leave_until(point.time - 1);
      const bool slice_begins = next != thread.slices.end() && next->begin == point.time;
      const bool is_late = point.kind > Point::Kind::flow_step;
      const bool ends_in_call = track_.in_call() && track_.call_role() != events::Role::idle;
      if (slice_begins && point.kind >= Point::Kind::flow_end && (is_late || !ends_in_call)) leave_until(point.time);
      // A receive that starts with its flow's end has had nothing to wait for.
      if (slice_begins &&
          (is_late || (!ends_in_call && is_mpi(track_.shard.catalogue.sums[RegionId(next->region)].role))))
        enter_until(point.time);
      track_.advance(point.time + base_);
      act(point);
    }
    enter_until(events::latest_time);
    leave_until(2 * events::latest_time);
  }

 private:
  void leave_until(Ns time) {
    for (; !open_.empty() && -open_.top().first <= time; open_.pop())
      track_.leave(base_ - open_.top().first, RegionId(open_.top().second->region));
  }

  void act(const Point& point) {
    switch (point.kind) {
      case Point::Kind::waits: return records_.await_stated(point.wait, point.id);
      case Point::Kind::releases: return records_.release_stated(point.wait, point.id);
      case Point::Kind::acquire: return records_.acquire(point.id, false);
      case Point::Kind::release: return records_.release(point.id, false);
      case Point::Kind::flow_start: return records_.start_flow(point.id);
      default: records_.end_flow(point.id);
    }
    if (point.kind == Point::Kind::flow_step) records_.start_flow(point.id, true);
  }

  events::Track& track_;
  Ns base_;
  events::ThreadRecords records_{track_};
  /// The earliest end first, and of equal ones the innermost.
  std::priority_queue<std::pair<Ns, const Slice*>> open_;
};

}  // namespace

void pair_up(Column<Slice>& slices, events::Damages& damages) {
  const auto is_half = [](const Slice& slice) { return slice.kind != Slice::Kind::whole; };
  if (std::ranges::any_of(slices, is_half)) {
    std::ranges::sort(slices, {}, [](const Slice& slice) { return std::pair(slice.begin, slice.order); });
    Column<std::size_t> open;
    std::size_t kept = 0;
    for (const Slice slice : slices) {
      if (slice.kind == Slice::Kind::begin) open.push_back(kept);
      if (slice.kind != Slice::Kind::end) {
        slices[kept++] = slice;
      } else if (open.empty()) {
        ++damages[Damage::stray_end];
      } else {
        Slice& begun = slices[open.back()];
        if (slice.region != 0 && slice.region != begun.region) ++damages[Damage::misnamed_end];
        begun.end = slice.begin;
        open.pop_back();
      }
    }
    slices.truncate(kept);
    for (const std::size_t index : open) {
      slices[index].end = std::numeric_limits<Ns>::max();
      slices[index].kind = Slice::Kind::unclosed;
    }
  }
  std::ranges::sort(slices, {}, [](const Slice& slice) { return std::tuple(slice.begin, -slice.end, slice.order); });
}

void replay(Thread thread, Ns base, bool gaps_are_idle, events::LocationId id, events::Shard& shard) {
  pair_up(thread.slices, shard.damages);
  if (shard.layout.locations[id].is_profile_only) thread.points = {};
  place_points(thread);
  events::Track track(shard, id, gaps_are_idle);
  Sweep(track, base).run(thread);
  track.finish();
}

}  // namespace culprit::formats::chrome
