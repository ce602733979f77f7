#include "analysis/waits/sync_points.hpp"

namespace culprit::analysis {
namespace {

/// What is left of MPI_Init after the last arrival is nobody's work, and may be listed as a call that counts for none.
Ns end_of_start_up(const Lane& lane, std::size_t call) {
  const bool goes_on = call + 1 < lane.rows.size() && lane.calls.shape(call + 1).count == 0 &&
                       lane.calls.shape(call + 1).stack == lane.calls.shape(call).stack;
  return lane.rows[goes_on ? call + 1 : call].end;
}

}  // namespace

void list_team_starts(const Trace& trace, const Lane& lane, std::array<Column<Ns>, 2>& starts) {
  for (Column<Ns>& times : starts) times.assign(1, lane.location.created);
  for (const Dependency& one : lane.dependencies) {
    const CallRow& row = lane.rows[one.call];
    const Call& call = lane.calls.shapes[row.shape];
    const bool was_woken =
        call.paradigm == Paradigm::threads && call.action == Action::await && one.peer && one.released > row.begin;
    const bool meets = one.role == Dependency::Role::meets || (call.action == Action::meet && one.peer);
    if (!meets && !was_woken) continue;
    const bool is_life = meets && trace.objects[one.object].wait == WaitKind::start_stop;
    starts[call.paradigm == Paradigm::mpi ? 1 : 0].push_back(
        is_life ? end_of_start_up(lane, one.call) : std::clamp(Ns{one.released}, row.begin, row.end));
  }
}

void tell_peers(Partition& partition) {
  auto feed = feed_to<SyncPoint>(
      partition.exchange, [&](const SyncPoint& point) { partition.lane(point.location).sync_points.push_back(point); });
  for (const Lane& lane : partition.lanes) {
    for (const Dependency& one : lane.dependencies) {
      if (const std::optional<Ns> time = sync_time(lane, one))
        feed.send(partition.owner_of(one.peer), {one.peer, lane.id, *time});
    }
  }
  feed.finish();
}

}  // namespace culprit::analysis
