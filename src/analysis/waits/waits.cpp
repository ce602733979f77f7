#include "analysis/waits/waits.hpp"

namespace culprit::analysis {
namespace {

WaitKind kind_of(const trace::Object& object, const Link& link) {
  switch (object.kind) {
    case ObjectKind::lock:
    case ObjectKind::handoff: return object.wait;
    case ObjectKind::barrier: return WaitKind::barrier;
    case ObjectKind::end: return WaitKind::join;
    default:
      return link.is_rendezvous && object.type == trace::ObjectType::futex ? WaitKind::barrier : WaitKind::condition;
  }
}

void list_recorded_waits(const Trace& trace, Lane& lane) {
  for (std::uint32_t i = 0; i < lane.parts.size(); ++i) {
    const Call& call = lane.calls.shape(i);
    const Link& link = lane.links[i];
    const Parts& parts = lane.parts[i];
    if (parts.waited + parts.idle == 0) continue;
    const Ns begin = lane.rows[i].begin;
    Wait wait{begin,
              begin + parts.waited + parts.idle,
              0,
              i,
              call.stack,
              link.object ? link.object : call.object,
              link.peer,
              link.peer_stack,
              WaitKind::idle,
              parts.idle > 0};
    if (parts.waited > 0 || (call.paradigm == Paradigm::mpi && call.object))
      wait.kind = kind_of(trace.objects[wait.object], link);
    lane.waits.push_back(wait);
  }
}

/// The latest. But a send may well be complete before its receive is posted, so as in Scalasca a wait for a late sender
/// comes before one for a late receiver, unless that would leave most of a long wait unexplained.
const Dependency* decisive(const Trace& trace, const CallRow& row, std::span<const Dependency> all) {
  if (all.empty()) return nullptr;
  const Dependency* latest = &all.back();
  if (all.size() == 1 || trace.objects[latest->object].wait != WaitKind::late_receiver) return latest;
  for (const Dependency& one : all | std::views::reverse) {
    const Ns waited = one.released - row.begin;
    if (waited <= 0 || latest->released - one.released > std::max(waited, millisecond)) break;
    if (trace.objects[one.object].wait == WaitKind::late_sender) return &one;
  }
  return latest;
}

void list_imported_waits(const Trace& trace, Lane& lane) {
  const Column<Dependency>& dependencies = lane.timeline.dependencies;
  const Dependency* next = dependencies.begin();
  const bool has_others = !lane.links.empty() || std::ranges::count(lane.calls.shapes, Action::idle, &Call::action) > 0;
  lane.waits.reserve(dependencies.size() / 2);
  for (std::uint32_t i = 0; i < lane.rows.size(); ++i) {
    if (!has_others && next == dependencies.end()) break;
    if (!has_others) i = next->call;
    const Dependency* first = next;
    while (next != dependencies.end() && next->call == i) ++next;
    const CallRow& row = lane.rows[i];
    const Dependency* latest = decisive(trace, row, {first, next});
    const Call& call = lane.calls.shapes[row.shape];
    Wait wait{row.begin, row.begin, 0, i, call.stack};
    if (call.action == Action::acquire) {
      const Link& link = lane.links[i];
      wait.until = !trace.states_waits ? link.released : latest != nullptr ? latest->released : row.begin;
      wait.object = call.object;
      wait.peer = link.peer || latest == nullptr ? link.peer : latest->peer;
    } else if (latest != nullptr) {
      wait.until = latest->released;
      wait.object = latest->object;
      wait.peer = latest->peer;
      wait.peer_stack = latest->peer_stack;
      wait.is_idle = !wait.peer;
    } else if (call.action == Action::idle) {
      wait.until = row.end;
      wait.is_idle = true;
    }
    if (wait.until <= wait.begin) continue;
    wait.until = std::min(wait.until, row.end);
    if (wait.object) wait.kind = trace.objects[wait.object].wait;
    if (wait.until > wait.begin) lane.waits.push_back(wait);
  }
}

void judge_wait(const Trace& trace, const Teams& teams, const Lane& lane, Wait& wait) {
  const Team& own = teams.of(lane.id);
  if (wait.kind == WaitKind::condition && own.is_parked) {
    if (!trace.is_imported) wait.kind = WaitKind::idle;
    wait.is_idle = true;
  }
  // A pool that is never shut down waits for the program's end, as an empty slot does.
  const Call& call = lane.calls.shape(wait.call);
  if (call.open_ended && call.action == Action::await && trace.complete && lane.location.creator && own.is_working &&
      call.paradigm != Paradigm::mpi) {
    wait = {wait.begin,
            wait.until,
            0,
            wait.call,
            call.stack,
            call.object,
            lane.location.creator,
            {},
            call.paradigm == Paradigm::openmp ? WaitKind::idle : WaitKind::condition};
  }
  // A coordinator that waits for a team loses nothing. The members' waits for one another tell that story.
  if ((wait.kind == WaitKind::join || wait.kind == WaitKind::condition) && wait.peer && teams.of(wait.peer).slots > 1 &&
      !teams.same(lane.id, wait.peer)) {
    const Team& team = teams.of(wait.peer);
    // It may share a queue with them, but one wait for much of their work is no wait for an item.
    const bool is_for_all = !own.is_working && (wait.until - wait.begin) * 4 > team.load();
    wait.is_idle |= wait.kind == WaitKind::join || (own.slots == 1 && (own.pipeline != team.pipeline || is_for_all));
  }
}

void add_slot_waits(Partition& partition, const std::vector<LocationId>& slot) {
  const auto& locations = partition.trace.locations;
  const LocationId creator = locations[slot.front()].creator;
  const auto add = [&](LocationId id, Ns begin, Ns until, StackId stack) {
    if (!partition.owns(id) || until <= begin) return;
    partition.lane(id).waits.push_back(
        {.begin = begin, .until = until, .peer = creator, .peer_stack = stack, .kind = WaitKind::start_stop});
  };
  add(slot.front(), locations[creator].begin, locations[slot.front()].created, locations[slot.front()].created_at);
  for (std::size_t i = 0; i + 1 < slot.size(); ++i) {
    add(slot[i], locations[slot[i]].end, locations[slot[i + 1]].created, locations[slot[i + 1]].created_at);
  }
  add(slot.back(), locations[slot.back()].end, locations[creator].end, {});
}

}  // namespace

void list_waits(const Trace& trace, Lane& lane) {
  if (!lane.is_imported) return list_recorded_waits(trace, lane);
  list_imported_waits(trace, lane);
}

void judge_waits(Partition& partition, const Teams& teams) {
  for (Lane& lane : partition.lanes) {
    for (Wait& wait : lane.waits) {
      // A flow was put there to say that this wait matters.
      const bool is_judged =
          wait.kind == WaitKind::join || (wait.kind == WaitKind::condition && partition.trace.states_waits);
      if (!lane.is_imported || is_judged) judge_wait(partition.trace, teams, lane, wait);
    }
  }
  for (const Team& team : teams.all) {
    if (!team.is_working && team.neighbours.empty()) continue;
    std::map<LocationId, std::vector<LocationId>> by_creator;
    for (const LocationId member : team.members) {
      // Where waits cannot be seen, a late start or an early end could have any cause.
      const trace::Location& location = partition.trace.locations[member];
      if (location.creator && partition.trace.processes[location.process].sees_calls &&
          !partition.trace.is_rank(member))
        by_creator[location.creator].push_back(member);
    }
    for (const auto& [creator, members] : by_creator) {
      for (const auto& slot : assign_slots(partition.trace, members)) add_slot_waits(partition, slot);
    }
  }
  for (Lane& lane : partition.lanes) {
    // The wait for a slot's first member comes before all its others.
    if (!lane.waits.empty() && lane.waits.back().call == Wait::no_call)
      std::ranges::stable_sort(lane.waits, {}, &Wait::until);
  }
}

}  // namespace culprit::analysis
