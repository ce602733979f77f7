#include "analysis/waits/sync_points.hpp"

namespace culprit::analysis {

void list_team_starts(const Trace& trace, const Lane& lane, std::array<Column<Ns>, 2>& starts) {
  for (Column<Ns>& times : starts) times.assign(1, lane.location.created);
  const auto add = [&](const Call& call, Ns time) { starts[call.paradigm == Paradigm::mpi ? 1 : 0].push_back(time); };
  if (!lane.is_imported) {
    for (std::size_t i = 0; i < lane.rows.size(); ++i) {
      const Call& call = lane.calls.shape(i);
      const bool was_woken =
          call.action == Action::await && lane.parts[i].waited > 0 && call.paradigm == Paradigm::threads;
      // What is left of MPI_Init after the last arrival is nobody's work.
      if (call.paradigm == Paradigm::mpi && call.action == Action::idle && call.object) {
        add(call, lane.rows[i].end);
      } else if (call.action == Action::meet || lane.links[i].is_rendezvous || was_woken) {
        add(call, lane.rows[i].begin + lane.parts[i].waited);
      }
    }
    return;
  }
  for (const Dependency& dependency : lane.timeline.dependencies) {
    if (dependency.role != Dependency::Role::meets) continue;
    const CallRow& row = lane.rows[dependency.call];
    const bool is_life = trace.objects[dependency.object].wait == WaitKind::start_stop;
    add(lane.calls.shapes[row.shape], is_life ? row.end : std::clamp(Ns{dependency.released}, row.begin, row.end));
  }
}

void tell_peers(Partition& partition) {
  auto feed = feed_to<SyncPoint>(
      partition.exchange, [&](const SyncPoint& point) { partition.lane(point.location).sync_points.push_back(point); });
  for (const Lane& lane : partition.lanes) {
    for (const Wait& wait : lane.waits) {
      if (is_contact(wait)) feed.send(partition.owner_of(wait.peer), {wait.peer, lane.id, wait.until});
    }
  }
  feed.finish();
}

}  // namespace culprit::analysis
