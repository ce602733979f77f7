#pragma once

// What the passes know about the locations that one partition owns.

#include <algorithm>
#include <map>
#include <vector>

#include "analysis/exchange.hpp"
#include "analysis/settings.hpp"
#include "trace/trace.hpp"

namespace culprit::analysis {

using trace::Action;
using trace::Call;
using trace::FunctionId;
using trace::LocationId;
using trace::ObjectId;
using trace::ObjectKind;
using trace::Paradigm;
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
  WaitKind kind = WaitKind::idle;
  std::uint32_t call = no_call;
  StackId stack;
  ObjectId object;
  LocationId peer;
  StackId peer_stack;
  bool is_idle = false;  ///< Nothing was lost: a parked pool, main in a join, a server with no client.

  static constexpr std::uint32_t no_call = ~std::uint32_t{0};
};

/// A share of one wait, laid on what one location did in one interval.
struct Piece {
  LocationId waiter;
  std::uint32_t wait = 0;
  LocationId latecomer;
  StackId stack;  ///< Where the latecomer was at `to`.
  Ns from = 0;
  Ns to = 0;
  Ns cost = 0;
};

struct Contact {
  LocationId location;
  LocationId peer;
  Ns time = 0;
  auto operator<=>(const Contact&) const = default;
};

/// One location.
struct Lane {
  LocationId id;
  const trace::Location& location;
  const trace::Timeline& timeline;

  std::vector<Span> gaps;    ///< Before each call, and after the last.
  std::vector<Span> inside;  ///< In each call.
  double spin_share = 0;     ///< Of the CPU time in gaps.
  double sync_share = 0;

  std::vector<Link> links;
  std::vector<Parts> parts;
  std::vector<Contact> contacts;   ///< Sorted.
  std::vector<Piece> lock_pieces;  ///< With `wait` as a call's index.
  std::vector<Wait> waits;

  [[nodiscard]] Ns gap_begin(std::size_t i) const { return i == 0 ? location.begin : timeline.calls[i - 1].end; }
  [[nodiscard]] Ns gap_end(std::size_t i) const {
    return i < timeline.calls.size() ? timeline.calls[i].begin : location.end;
  }
  /// The first call that ends after `time`.
  [[nodiscard]] std::size_t call_after(Ns time) const {
    return std::ranges::upper_bound(timeline.calls, time, {}, &Call::end) - timeline.calls.begin();
  }
  [[nodiscard]] std::size_t wait_after(Ns time) const {
    return std::ranges::upper_bound(waits, time, {}, &Wait::until) - waits.begin();
  }
};

struct Partition {
  const Trace& trace;
  const Settings& settings;
  Exchange& exchange;
  std::vector<Lane> lanes;

  [[nodiscard]] bool owns(LocationId id) const { return id.index % exchange.size() == exchange.rank(); }
  Lane& lane(LocationId id) { return lanes[id.index / exchange.size()]; }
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
