#include "analysis/graph/graph.hpp"

#include "analysis/graph/match.hpp"
#include "base/sort.hpp"

namespace culprit::analysis {
namespace {

bool needs_matching(const Trace& trace, const Call& call) {
  return call.object && call.action <= Action::notify && trace.objects[call.object].kind != ObjectKind::handoff;
}

Column<SyncRecord> gather_by_object(Partition& partition) {
  Column<SyncRecord> records;
  auto feed = feed_to<SyncRecord>(partition.exchange, [&](const SyncRecord& record) { records.push_back(record); });
  const auto is_wanted = [&](const Call& call) { return needs_matching(partition.trace, call); };
  for (const Lane& lane : partition.lanes) {
    if (std::ranges::none_of(lane.calls.shapes, is_wanted)) continue;
    for (std::uint32_t i = 0; i < lane.rows.size(); ++i) {
      const Call& shape = lane.calls.shape(i);
      if (is_wanted(shape)) feed.send(partition.owner_of(shape.object), {lane.id, i, lane.calls[i]});
    }
  }
  feed.finish();
  std::ranges::sort(records, {}, [](const SyncRecord& one) {
    return std::tie(one.call.object, one.call.begin, one.location, one.index);
  });
  return records;
}

/// Sends rows to the lanes of their locations.
template <class Row, class Take>
void deliver(Partition& partition, const std::vector<std::pair<LocationId, Row>>& rows, Take take) {
  struct Addressed {
    LocationId location;
    Row row;
  };
  auto feed = feed_to<Addressed>(partition.exchange,
                                 [&](const Addressed& one) { take(partition.lane(one.location), one.row); });
  for (const auto& [location, row] : rows) feed.send(partition.owner_of(location), {location, row});
  feed.finish();
}

/// Puts the importer's dependencies among the lane's matched ones. An export has stated when each of its waits ended,
/// so there the matching only adds who held a lock.
void merge_dependencies(const Trace& trace, Lane& lane) {
  const Column<Dependency> found = std::move(lane.matched);
  for (const Dependency& one : lane.dependencies) lane.matched.push_back(one);
  for (const Dependency& one : found) {
    const std::span<const Dependency> stated = lane.dependencies_of(one.call);
    if (!trace.states_waits) {
      lane.matched.push_back(one);
    } else if (!stated.empty() && one.peer) {
      lane.matched[&stated.back() - lane.dependencies.data()].peer = one.peer;
    }
  }
  sort_by(lane.matched, [](const Dependency& one) { return one.call; });
  lane.dependencies = {lane.matched.begin(), lane.matched.size()};
}

/// Where the releasing call was folded or lost, the waiter's own account of who woke it stands in.
void add_waiters_accounts(Lane& lane) {
  const auto has_account = [](const Call& call) {
    return call.peer && call.lag > 0 && call.object && !call.open_ended &&
           (call.action == Action::await || (call.action == Action::meet && call.folded));
  };
  if (std::ranges::none_of(lane.calls.shapes, has_account)) return;
  Column<Dependency> all;
  for (std::uint32_t i = 0; i < lane.rows.size(); ++i) {
    const std::span<const Dependency> known = lane.dependencies_of(i);
    for (const Dependency& one : known) all.push_back(one);
    const Call& call = lane.calls.shape(i);
    if (!has_account(call) || (!known.empty() && known.back().peer)) continue;
    all.push_back(Dependency{.released = lane.rows[i].begin + call.lag,
                             .call = i,
                             .object = call.object,
                             .peer = call.peer,
                             .peer_stack = call.stack,
                             .number = Dependency::unknown_call,
                             .role = Dependency::Role::follows});
  }
  lane.matched = std::move(all);
  lane.dependencies = {lane.matched.begin(), lane.matched.size()};
}

}  // namespace

void build_graph(Partition& partition) {
  const Trace& trace = partition.trace;
  const Column<SyncRecord> records = gather_by_object(partition);
  Matching matching;
  std::vector<std::pair<LocationId, Dependency>> dependencies;
  for (const SyncRecord* first = records.begin(); first != records.end();) {
    const ObjectId object = first->call.object;
    const SyncRecord* last =
        std::find_if(first, records.end(), [&](const SyncRecord& one) { return one.call.object != object; });
    matching.records = {first, last};
    matching.dependencies.assign(matching.records.size(), {});
    (trace.objects[object].kind == ObjectKind::lock ? match_lock : match_signals)(trace, matching);
    for (const Dependency& one : matching.dependencies) {
      if (one.object) dependencies.emplace_back(first->location, one);
      ++first;
    }
  }
  deliver(partition, dependencies, [](Lane& lane, const Dependency& one) { lane.matched.push_back(one); });
  deliver(partition, matching.holds, [](Lane& lane, const Hold& hold) { lane.holds.push_back(hold); });
  auto shares = feed_to<WaitShare>(
      partition.exchange, [&](const WaitShare& share) { partition.lane(share.waiter).lock_shares.push_back(share); });
  for (const WaitShare& share : matching.lock_shares) shares.send(partition.owner_of(share.waiter), share);
  shares.finish();

  for (Lane& lane : partition.lanes) {
    if (!lane.matched.empty()) merge_dependencies(trace, lane);
    add_waiters_accounts(lane);
    std::ranges::sort(lane.holds, {}, &Hold::release_call);
    std::ranges::sort(lane.lock_shares, {}, [](const WaitShare& share) { return std::tie(share.wait, share.stack); });
  }
}

}  // namespace culprit::analysis
