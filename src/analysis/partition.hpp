#pragma once

// What the passes know about the locations that one partition owns.

#include <algorithm>
#include <map>
#include <vector>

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
using trace::Paradigm;
using trace::Rest;
using trace::StackId;
using trace::Trace;
using trace::WaitKind;

/// How a stretch of wall time was spent. The rest of it was spent runnable, with no core.
struct Span {
  Ns cpu = 0;
  Ns blocked = 0;
  Ns faults = 0;  ///< A part of `cpu`.
};

/// A dependency that many calls can share: it is passed once it has been opened often enough. 0 is none.
using Gate = std::uint64_t;

/// What one call depended on, whether or not it had to wait.
struct Link {
  LocationId location;
  std::uint32_t call = 0;
  ObjectId object;  ///< For a call with several dependencies, that of the latest.
  LocationId peer;
  StackId peer_stack;
  Ns released = 0;   ///< When the peer acted.
  Gate gathers = 0;  ///< Passed before the call acts.
  Gate opens = 0;
  Gate passes = 0;
  Ns unheld = 0;               ///< The part of a lock wait for which no exclusive holder is known.
  bool exclusive = false;      ///< This call begins or ends such a hold.
  bool is_rendezvous = false;  ///< A barrier that the program built from a condition or a futex.
};

/// A call's time, by what it was for.
struct Parts {
  Ns waited = 0;  ///< For another location.
  Ns idle = 0;
  Ns blocking = 0;  ///< I/O or sleep.
  Ns spinning = 0;
  Ns overhead = 0;  ///< Of synchronising: the call itself, and waking up.
  Ns no_core = 0;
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
  bool is_cut = false;   ///< Its pieces are listed. Otherwise it is one piece, on its peer.

  static constexpr std::uint32_t no_call = ~std::uint32_t{0};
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

/// One location. That of an imported trace can be very long, and keeps nothing for each call unless it takes locks.
struct Lane {
  LocationId id;
  const trace::Location& location;
  const trace::Timeline& timeline;
  bool is_imported = false;
  const trace::Calls& calls = timeline.calls;
  const Column<CallRow>& rows = calls.rows;

  Column<Span> gaps;      ///< Before each call, and after the last.
  Column<Span> inside;    ///< In each call.
  double spin_share = 0;  ///< Of the CPU time in gaps.
  double sync_share = 0;

  Column<Link> links;
  Column<Parts> parts;
  Column<SyncPoint> sync_points;
  std::vector<WaitShare> lock_shares;  ///< With `wait` as a call's index.
  Column<Wait> waits;                  ///< In order of their ends.
  Column<WaitShare> shares;            ///< Of the waits that are cut, in the same order.

  // Passes look at nearby times in turn, so each search starts where the last one ended.
  mutable std::size_t call_hint = 0, wait_hint = 0, slice_hint = 0;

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
