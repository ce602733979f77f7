#pragma once

// When two locations last synchronised, which is where the comparison of their paths begins.

#include <optional>
#include <span>

#include "analysis/partition.hpp"

namespace culprit::analysis {

/// When one location last synchronised with each other.
class SyncPoints {
 public:
  explicit SyncPoints(const Trace& trace) : trace_(trace), runs_(trace.locations.size()) {}

  /// Takes the lane's sync_points, and puts them in order of peer and time.
  void start(Lane& lane) {
    for (const LocationId peer : std::exchange(peers_, {})) runs_[peer] = {};
    const Column<SyncPoint> sync_points = std::move(lane.sync_points);
    for (const SyncPoint& point : sync_points) ++run_of(point.peer).last;
    std::size_t end = 0;
    for (const LocationId peer : peers_) {
      Run& run = runs_[peer];
      run.first = end;
      end += std::exchange(run.last, end);
    }
    times_.resize(end);
    for (const SyncPoint& point : sync_points) times_[runs_[point.peer].last++] = point.time;
    for (const LocationId peer : peers_) {
      if (const std::span<Ns> times = times_of(runs_[peer]); !std::ranges::is_sorted(times)) std::ranges::sort(times);
    }
  }

  /// One more, which is no later than any time that will be asked about.
  void add(LocationId peer, Ns time) {
    Run& run = run_of(peer);
    run.latest = std::max(run.latest, time);
  }

  Ns last_before(const Lane& lane, LocationId peer, Ns time) {
    Run& run = runs_[peer];
    const std::span<Ns> times = times_of(run);
    const std::size_t after = search_from(times, run.hint, [time](Ns point) { return point <= time; });
    if (const Ns last = std::max(after > 0 ? times[after - 1] : -1, run.latest); last >= 0) return last;
    const trace::Location& other = trace_.locations[peer];
    return time <= lane.location.begin ? other.begin : std::max(lane.location.created, other.created);
  }

 private:
  struct Run {
    std::size_t first = 0;
    std::size_t last = 0;
    std::size_t hint = 0;
    Ns latest = -1;
    bool is_used = false;
  };

  Run& run_of(LocationId peer) {
    if (!std::exchange(runs_[peer].is_used, true)) peers_.push_back(peer);
    return runs_[peer];
  }
  std::span<Ns> times_of(const Run& run) { return {times_.begin() + run.first, run.last - run.first}; }

  const Trace& trace_;
  Table<LocationId, Run> runs_;
  std::vector<LocationId> peers_;
  Column<Ns> times_;
};

/// The times at which a location set off together with its threads, and with the other ranks.
void list_team_starts(const Trace& trace, const Lane& lane, std::array<Column<Ns>, 2>& starts);

/// When a dependency brought its two locations into step, unless it did not, or did so with their whole team.
inline std::optional<Ns> sync_time(const Trace& trace, const Lane& lane, const Dependency& one) {
  const CallRow& row = lane.rows[one.call];
  const Call& call = lane.calls.shapes[row.shape];
  // A message that lay waiting for its receiver says nothing of where the sender was by then.
  const bool lay_waiting = (call.paradigm == Paradigm::mpi || call.moves_data) && one.released <= row.begin;
  if (!one.peer || lay_waiting || call.action == Action::meet || call.action == Action::acquire) return std::nullopt;
  // Nor does a thread's end, until it is joined.
  return std::clamp(Ns{one.released}, trace.objects[one.object].kind == ObjectKind::end ? row.begin : 0, row.end);
}

/// Gives each lane the points at which others depended on it.
void tell_peers(Partition& partition);

}  // namespace culprit::analysis
