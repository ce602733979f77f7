#pragma once

// What the passes know about the locations that one partition owns.

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "analysis/accounting/activity.hpp"
#include "analysis/settings.hpp"
#include "base/exchange.hpp"
#include "trace/trace.hpp"

namespace culprit::analysis {

using trace::Action;
using trace::Call;
using trace::CallRow;
using trace::Dependency;
using trace::FunctionId;
using trace::LocationId;
using trace::ObjectId;
using trace::ObjectKind;
using trace::ObjectType;
using trace::Paradigm;
using trace::Rest;
using trace::StackId;
using trace::Trace;
using trace::WaitKind;

/// Sorted and disjoint.
using Intervals = std::vector<std::pair<Ns, Ns>>;

inline constexpr std::uint32_t no_call = ~std::uint32_t{0};

/// One location's time with a lock, by the indices of its calls. The order of holds is never an edge in the replay.
struct Hold {
  ObjectId lock;
  std::uint32_t acquire_call = no_call;  ///< A lock made of a futex is taken unseen while it is free.
  std::uint32_t release_call = 0;
  bool is_shared = false;  ///< Others may have held it at the same time.
  Ns queued = 0;           ///< The part of the wait for it that was behind other recorded, exclusive holds.
};

struct Wait {
  Ns begin = 0;
  Ns until = 0;
  Ns since = 0;  ///< When the waiter and its peer last synchronised.
  std::uint32_t call = no_call;
  StackId stack;
  ObjectId object;
  LocationId peer;
  StackId peer_stack;
  WaitKind kind = WaitKind::idle;
  bool is_idle = false;  ///< Nothing was lost: a parked pool, main in a join, a server with no client.
  bool is_cut = false;   ///< Its shares are listed. Otherwise it is one share, on its peer.
};

/// A share of one wait, laid on what one location did in one interval.
struct WaitShare {
  LocationId waiter;
  std::uint32_t wait = 0;
  LocationId latecomer;
  StackId stack;  ///< Where the latecomer was at `to`.
  Ns from = 0;
  Ns to = 0;
  Ns cost = 0;
};

struct SyncPoint {
  LocationId location;
  LocationId peer;
  Ns time = 0;
};

/// One location. A lane without CPU times can be very long, and keeps nothing for each call unless it takes locks.
struct Lane {
  LocationId id;
  const trace::Location& location;
  const trace::Timeline& timeline;
  bool has_cpu_times = true;
  const trace::Calls& calls = timeline.calls;
  const Column<CallRow>& rows = calls.rows;

  /// In order of call, and for each call the latest last. They are the timeline's, or else `matched`.
  std::span<const Dependency> dependencies{timeline.dependencies.begin(), timeline.dependencies.size()};
  Column<Dependency> matched;          ///< The timeline's together with those of analysis/graph, if it found any.
  std::vector<Hold> holds;             ///< In order of their releases.
  std::vector<WaitShare> lock_shares;  ///< With `wait` as a call's index.

  Column<Wait> waits;        ///< In order of their ends.
  Column<WaitShare> shares;  ///< Of the waits that are cut, in the same order.
  Column<SyncPoint> sync_points;

  // Only with CPU times. Read them through accounting/segments.hpp.
  Column<GapTime> gap_times;    ///< In order of time. A long gap has several, and an empty one has none.
  Column<CallTime> call_times;  ///< For each call.

  // Passes look at nearby times in turn, so each search starts where the last one ended.
  mutable std::size_t call_hint = 0, wait_hint = 0, slice_hint = 0, gap_hint = 0, dependency_hint = 0;

  /// Those of the calls from `first` on.
  [[nodiscard]] std::span<const Dependency> dependencies_from(std::size_t first) const {
    const auto is_before = [first](const Dependency& one) { return one.call < first; };
    return dependencies.subspan(search_from(dependencies, dependency_hint, is_before));
  }
  [[nodiscard]] std::span<const Dependency> dependencies_of(std::size_t call) const {
    const std::span<const Dependency> rest = dependencies_from(call);
    return {rest.begin(), std::ranges::find_if(rest, [call](const Dependency& one) { return one.call != call; })};
  }
  [[nodiscard]] Ns gap_begin(std::size_t i) const { return i == 0 ? location.begin : rows[i - 1].end; }
  [[nodiscard]] Ns gap_end(std::size_t i) const { return i < rows.size() ? rows[i].begin : location.end; }
  /// The first call that ends after `time`.
  [[nodiscard]] std::size_t call_after(Ns time) const {
    return search_from(rows, call_hint, [time](const CallRow& row) { return row.end <= time; });
  }
  [[nodiscard]] std::size_t wait_after(Ns time) const {
    return search_from(waits, wait_hint, [time](const Wait& wait) { return wait.until <= time; });
  }
  [[nodiscard]] std::size_t slice_after(Ns time) const {
    return search_from(timeline.slices, slice_hint, [time](const trace::Slice& slice) { return slice.time <= time; });
  }
};

class Partition {
 public:
  Partition(const Trace& trace, const Settings& settings, Exchange& exchange);

  const Trace& trace;
  const Settings& settings;
  Exchange& exchange;
  std::vector<Lane> lanes;

  [[nodiscard]] std::size_t owner_of(LocationId id) const { return places_[id].first; }
  [[nodiscard]] std::size_t owner_of(ObjectId id) const { return id.index % exchange.size(); }
  [[nodiscard]] bool owns(LocationId id) const { return owner_of(id) == exchange.rank(); }
  [[nodiscard]] std::size_t index_of(LocationId id) const { return places_[id].second; }
  Lane& lane(LocationId id) { return lanes[index_of(id)]; }

  /// The bounds of slabs of time, each with a bounded number of waits. Every partition calls it.
  std::vector<Ns> slabs_of_waits();

 private:
  Table<LocationId, std::pair<std::uint32_t, std::uint32_t>> places_;
};

/// Whether two locations belong to different ranks, between which work moves only with its data.
inline bool are_across_ranks(const Trace& trace, LocationId a, LocationId b) {
  return trace.locations[a].process != trace.locations[b].process && trace.process_of(a).rank >= 0 &&
         trace.process_of(b).rank >= 0;
}

inline Ns overlap(Ns begin, Ns end, Ns from, Ns to) {
  return std::max<Ns>(std::min(end, to) - std::max(begin, from), 0);
}

}  // namespace culprit::analysis
