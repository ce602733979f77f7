#pragma once

// When two locations last synchronised, which is where the comparison of their paths begins.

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
  void add(LocationId peer, Ns time) { run_of(peer).latest = time; }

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

/// In an imported trace, the waits are the sync_points.
inline bool is_contact(const Wait& wait) {
  return wait.peer && wait.call != Wait::no_call && wait.kind != WaitKind::barrier &&
         wait.kind != WaitKind::all_to_all && wait.kind != WaitKind::lock;
}

/// Gives each lane the sync_points in which others waited for it.
void tell_peers(Partition& partition);

}  // namespace culprit::analysis
