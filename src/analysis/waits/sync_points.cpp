#include "analysis/waits/sync_points.hpp"

namespace culprit::analysis {
namespace {

/// What is left of MPI_Init after the last arrival is nobody's work. It may be listed as a call of its own, which has
/// no dependency.
void add_ends_of_start_up(const Trace& trace, const Lane& lane, Column<Ns>& starts) {
  const auto is_rest = [&](const Call& call) {
    return call.action == Action::idle && call.object && trace.objects[call.object].wait == WaitKind::start_stop;
  };
  if (std::ranges::none_of(lane.calls.shapes, is_rest)) return;
  for (std::size_t i = 0; i < lane.rows.size(); ++i) {
    if (is_rest(lane.calls.shape(i))) starts.push_back(lane.rows[i].end);
  }
  std::ranges::sort(starts);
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
        is_life ? row.end : std::clamp(Ns{one.released}, row.begin, row.end));
  }
  add_ends_of_start_up(trace, lane, starts[1]);
}

void tell_peers(Partition& partition) {
  auto feed = feed_to<SyncPoint>(
      partition.exchange, [&](const SyncPoint& point) { partition.lane(point.location).sync_points.push_back(point); });
  for (const Lane& lane : partition.lanes) {
    for (const Dependency& one : lane.dependencies) {
      if (const std::optional<Ns> time = sync_time(partition.trace, lane, one))
        feed.send(partition.owner_of(one.peer), {one.peer, lane.id, *time});
    }
  }
  feed.finish();
}

}  // namespace culprit::analysis
