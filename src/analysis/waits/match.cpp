#include "analysis/waits/match.hpp"

#include <set>

namespace culprit::analysis {
namespace {

void depend(Matching& matching, std::size_t waiter, std::size_t releaser) {
  if (matching.records[waiter].location == matching.records[releaser].location) return;
  name_peer(matching, waiter, releaser);
  matching.links[waiter].passes = matching.links[releaser].opens = gate_of(matching, releaser);
}

bool is_answerable(const Call& call) { return call.action == Action::await && !call.folded && !call.open_ended; }
bool is_answer(const Call& call) { return call.action == Action::notify && !call.folded && !call.failed; }

bool has_folds(const Matching& matching) {
  return std::ranges::any_of(matching.records, [](const SyncRecord& record) { return record.call.folded; });
}

/// Each member against the last to arrive.
void close_barrier(Matching& matching, const std::vector<std::size_t>& members) {
  for (const std::size_t member : members) {
    Link& link = matching.links[member];
    link.opens = link.passes = gate_of(matching, members.front());
    if (member != members.back() && !matching.records[member].call.folded) name_peer(matching, member, members.back());
  }
}

void match_barrier(Matching& matching) {
  struct Instance {
    std::vector<std::size_t> members;
    Ns first_exit;
  };
  std::map<std::uint32_t, Instance> open;
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    if (call.open_ended || call.implied) continue;
    Instance& instance = open[call.generation];
    // A barrier that is made anew counts from 0 again, but nobody arrives after a member has left.
    if (!instance.members.empty() && !call.folded && call.begin > instance.first_exit) {
      close_barrier(matching, std::exchange(instance.members, {}));
    }
    instance.first_exit = instance.members.empty() ? call.end : std::min(instance.first_exit, call.end);
    instance.members.push_back(i);
  }
  for (const auto& [generation, instance] : open) close_barrier(matching, instance.members);
}

/// A broadcast from the function in which all its waiters wait is a barrier: it depends on their arrivals.
void note_rendezvous(const trace::Code& code, Matching& matching, std::size_t releaser,
                     const std::vector<std::size_t>& woken) {
  const auto site = [&](std::size_t i) { return code.function_of(code.site(matching.records[i].call.stack)); };
  const auto elsewhere = [&](std::size_t waiter) { return site(waiter) != site(releaser); };
  if (woken.empty() || !site(releaser) || std::ranges::any_of(woken, elsewhere)) return;
  matching.links[releaser].gathers = gate_of(matching, releaser, true);
  matching.links[releaser].is_rendezvous = true;
  for (const std::size_t waiter : woken) {
    Link& link = matching.links[waiter];
    link.opens = matching.links[releaser].gathers;
    link.is_rendezvous = true;
  }
}

/// A notify wakes the waiter that returns first, or all of them.
void match_condition(const trace::Code& code, Matching& matching) {
  std::multimap<Ns, std::size_t> arrivals;
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    if (is_answerable(call)) arrivals.emplace(std::max(call.begin, call.armed), i);
  }
  const bool is_folded = has_folds(matching);
  std::set<std::pair<Ns, std::size_t>> waiting;
  auto arrival = arrivals.begin();
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    if (!is_answer(call)) continue;
    for (; arrival != arrivals.end() && arrival->first <= call.begin; ++arrival) {
      waiting.emplace(matching.records[arrival->second].call.end, arrival->second);
    }
    waiting.erase(waiting.begin(), waiting.lower_bound({call.begin, 0}));
    std::vector<std::size_t> woken;
    for (auto next = waiting.begin(); next != waiting.end() && (call.wakes_all || woken.empty());) {
      if (matching.records[next->second].location == matching.records[i].location) {
        ++next;
        continue;
      }
      // A waiter that is folded may have taken this notify, so there each waiter is left open to a later one.
      depend(matching, next->second, i);
      woken.push_back(next->second);
      next = is_folded && !call.wakes_all ? std::next(next) : waiting.erase(next);
    }
    if (call.wakes_all) note_rendezvous(code, matching, i, woken);
  }
}

/// Tokens are taken in the order in which they were given. The count at the start is the least that fits.
void match_semaphore(Matching& matching) {
  std::vector<std::size_t> takes;
  std::vector<std::size_t> gives;
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    if (is_answerable(matching.records[i].call)) takes.push_back(i);
    if (is_answer(matching.records[i].call)) gives.push_back(i);
  }
  std::ranges::stable_sort(takes, {}, [&](std::size_t i) { return matching.records[i].call.end; });
  std::size_t at_start = 0;
  std::size_t given = 0;
  for (std::size_t taken = 0; taken < takes.size(); ++taken) {
    while (given < gives.size() && matching.records[gives[given]].call.begin <= matching.records[takes[taken]].call.end)
      ++given;
    if (taken + 1 > given) at_start = std::max(at_start, taken + 1 - given);
  }
  for (std::size_t taken = at_start; taken < takes.size(); ++taken)
    depend(matching, takes[taken], gives[taken - at_start]);
}

void match_once(Matching& matching) {
  const auto answer =
      std::ranges::find_if(matching.records, [](const SyncRecord& record) { return is_answer(record.call); });
  if (answer == matching.records.end()) return;
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    if (is_answerable(call) && answer->call.begin <= call.end) depend(matching, i, answer - matching.records.begin());
  }
}

/// Where the releasing call was folded or lost, the waiter's own account stands in.
void use_hints(Matching& matching) {
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    Link& link = matching.links[i];
    if (link.peer || !call.peer || call.lag == 0 || call.open_ended) continue;
    if (call.action != Action::await && (call.action != Action::meet || !call.folded)) continue;
    link.peer = call.peer;
    link.peer_stack = call.stack;
    link.released = call.begin + call.lag;
  }
}

void match_object(const Trace& trace, Matching& matching, std::vector<WaitShare>& shares) {
  switch (trace.objects[matching.records.front().call.object].kind) {
    case ObjectKind::lock: return match_lock(matching, trace.is_imported, shares);
    case ObjectKind::barrier: match_barrier(matching); break;
    case ObjectKind::semaphore:
      // Folded calls hide the count.
      if (has_folds(matching) || trace.window != 0) {
        match_condition(trace.code, matching);
      } else {
        match_semaphore(matching);
      }
      break;
    case ObjectKind::condition: match_condition(trace.code, matching); break;
    case ObjectKind::handoff: match_handoffs(matching); break;
    default: match_once(matching); break;
  }
  use_hints(matching);
}

void add_use(const Call& call, std::int64_t times, Use& use) {
  if (call.action == Action::notify || (call.moves_data && call.folded)) use.notifies += call.count * times;
  if (call.action == Action::acquire) use.acquires += call.count * times;
  if (call.action != Action::meet) return;
  if (call.paradigm == Paradigm::mpi) use.collectives += times;
  use.meets |= call.paradigm != Paradigm::mpi;
}

void report_uses(const Trace& trace, const Matching& matching, Mail<Use>& mail) {
  const ObjectId object = matching.records.front().call.object;
  if (trace.objects[object].kind == ObjectKind::start || trace.objects[object].kind == ObjectKind::end) return;
  std::map<LocationId, Use> uses;
  for (std::size_t i = 0; i < matching.records.size(); ++i) {
    const Call& call = matching.records[i].call;
    Use& use = uses.try_emplace(matching.records[i].location, Use{object, matching.records[i].location}).first->second;
    add_use(call, 1, use);
    use.meets |= matching.links[i].is_rendezvous;
  }
  if (uses.size() < 2) return;
  for (const auto& [location, use] : uses) mail.send_to_all(use);
}

bool needs_matching(const Lane& lane, const Call& call) {
  return call.object && call.action <= (lane.is_imported ? Action::release : Action::notify);
}

/// An importer has matched all but the locks.
void report_imported_uses(const Trace& trace, const Lane& lane, Mail<Use>& mail) {
  std::map<ObjectId, Use> uses;
  const std::vector<std::int64_t> counts = lane.calls.count_shapes();
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const Call& call = lane.calls.shapes[i];
    if (counts[i] == 0 || !call.object || trace.objects[call.object].kind != ObjectKind::handoff) continue;
    const WaitKind kind = trace.objects[call.object].wait;
    if (kind == WaitKind::join || kind == WaitKind::start_stop) continue;
    Use& use = uses.try_emplace(call.object, Use{call.object, lane.id}).first->second;
    add_use(call, counts[i], use);
    // An export has only the waits, and not the meetings in which they were.
    use.meets |= trace.states_waits && call.paradigm != Paradigm::mpi &&
                 (kind == WaitKind::barrier || kind == WaitKind::idle) && trace.processes.size() == 1;
  }
  for (const auto& [object, use] : uses) mail.send_to_all(use);
}

Column<SyncRecord> gather_by_object(Partition& partition) {
  Column<SyncRecord> records;
  auto mail = feed_to<SyncRecord>(partition.exchange, [&](const SyncRecord& record) { records.push_back(record); });
  for (const Lane& lane : partition.lanes) {
    Ns end = 0;
    for (auto i = static_cast<std::uint32_t>(lane.links.size()); i-- > 0;) {
      Call call = lane.timeline.calls[i];
      end = call.end = call.joins_next ? std::max(end, call.end) : call.end;
      if (needs_matching(lane, call)) mail.send(partition.owner_of(call.object), {lane.id, i, call});
    }
  }
  mail.finish();
  std::ranges::sort(records, {},
                    [](const SyncRecord& r) { return std::tie(r.call.object, r.call.begin, r.location, r.index); });
  return records;
}

}  // namespace

std::vector<Use> match_calls(Partition& partition) {
  Mail<Use> uses(partition.exchange);
  for (Lane& lane : partition.lanes) {
    if (!lane.is_imported ||
        std::ranges::any_of(lane.calls.shapes, [&](const Call& call) { return needs_matching(lane, call); }))
      lane.links.resize(lane.rows.size());
    if (lane.is_imported) report_imported_uses(partition.trace, lane, uses);
  }
  const Column<SyncRecord> records = gather_by_object(partition);
  Mail<SyncPoint> sync_points(partition.exchange);
  std::vector<WaitShare> shares;
  auto links = feed_to<Link>(partition.exchange,
                             [&](const Link& link) { partition.lane(link.location).links[link.call] = link; });
  for (const SyncRecord* first = records.begin(); first != records.end();) {
    const SyncRecord* last =
        std::find_if(first, records.end(), [&](const SyncRecord& r) { return r.call.object != first->call.object; });
    Matching matching{{first, last}};
    matching.links.reserve(matching.records.size());
    for (const SyncRecord& record : matching.records)
      matching.links.push_back({record.location, record.index, record.call.object});
    match_object(partition.trace, matching, shares);
    report_uses(partition.trace, matching, uses);
    for (std::size_t i = 0; i < matching.links.size(); ++i) {
      const Link& link = matching.links[i];
      links.send(partition.owner_of(link.location), link);
      const Call& call = matching.records[i].call;
      if (!link.peer || call.action != Action::await) continue;
      // A message that lay waiting for its receiver did not bring the two into step.
      if (call.paradigm == Paradigm::mpi && link.released <= call.begin) continue;
      sync_points.send(partition.owner_of(link.location), {link.location, link.peer, link.released});
      sync_points.send(partition.owner_of(link.peer), {link.peer, link.location, link.released});
    }
    first = last;
  }
  links.finish();

  for (const SyncPoint& point : sync_points.deliver()) partition.lane(point.location).sync_points.push_back(point);
  auto lock_shares = feed_to<WaitShare>(
      partition.exchange, [&](const WaitShare& part) { partition.lane(part.waiter).lock_shares.push_back(part); });
  for (const WaitShare& part : shares) lock_shares.send(partition.owner_of(part.waiter), part);
  lock_shares.finish();
  for (Lane& lane : partition.lanes) {
    join_dependencies(lane);
    std::ranges::sort(lane.lock_shares, {}, [](const WaitShare& part) { return std::tie(part.wait, part.stack); });
  }
  std::vector<Use> all_uses = uses.deliver();
  std::ranges::sort(all_uses);
  return all_uses;
}

}  // namespace culprit::analysis
