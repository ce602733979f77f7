#include "analysis/waits/waits.hpp"
#include "base/sort.hpp"

namespace culprit::analysis {
namespace {

/// A wait for a late receiver is put down to a late sender unless it goes on for longer than this after the send.
constexpr Ns longest_sender_lead = millisecond;
/// A wait for more than one part in this many of a team's load is for all its work, and not for one item.
constexpr Ns load_over_item = 4;

WaitKind kind_of(const trace::Object& object, const Dependency* dependency) {
  switch (object.kind) {
    case ObjectKind::lock:
    case ObjectKind::handoff: return object.wait;
    case ObjectKind::barrier: return WaitKind::barrier;
    case ObjectKind::end: return WaitKind::join;
    default: break;
  }
  const bool meets = dependency != nullptr && dependency->role == Dependency::Role::meets;
  return meets && object.type == ObjectType::futex ? WaitKind::barrier : WaitKind::condition;
}

/// The latest. But a send may well be complete before its receive is posted, so as in Scalasca a wait for a late sender
/// comes before one for a late receiver, unless that would leave most of a long wait unexplained.
const Dependency* decisive(const Trace& trace, const CallRow& row, std::span<const Dependency> all) {
  if (all.empty()) return nullptr;
  const Dependency* latest = &all.back();
  if (all.size() == 1 || !trace.prefers_late_sender || trace.objects[latest->object].wait != WaitKind::late_receiver)
    return latest;
  for (const Dependency& one : all | std::views::reverse) {
    const Ns waited = one.released - row.begin;
    if (waited <= 0 || latest->released - one.released > std::max(waited, longest_sender_lead)) break;
    if (trace.objects[one.object].wait == WaitKind::late_sender) return &one;
  }
  return latest;
}

/// Whether a call is idle throughout unless it depends on something.
bool may_be_idle(const Trace& trace, const Call& call) {
  if (call.action == Action::io || call.action == Action::sleep) return false;
  // Only CPU times show that an await which nobody answered was not busy.
  const bool is_unanswered = trace.has_cpu_times && call.action == Action::await && !call.folded && !call.moves_data;
  return call.action == Action::idle || call.open_ended || is_unanswered;
}

/// The wait at the start of a call. It is empty if there was none.
Wait wait_in(const Trace& trace, const Settings& settings, const Lane& lane, std::uint32_t index,
             std::span<const Dependency> dependencies) {
  const CallRow& row = lane.rows[index];
  const Call& call = lane.calls.shapes[row.shape];
  const Dependency* latest = decisive(trace, row, dependencies);
  Wait wait{.begin = row.begin, .until = row.begin, .call = index, .stack = call.stack, .object = call.object};
  if (latest != nullptr) {
    wait.until = std::clamp(Ns{latest->released}, row.begin, row.end);
    wait.peer = latest->peer;
  }
  if (call.action == Action::acquire) {
    if (trace.knows_contention && (call.contended || call.open_ended)) wait.until = row.end;
    wait.is_idle = call.open_ended;
  } else if (latest != nullptr) {
    wait.object = latest->object;
    wait.peer_stack = latest->peer_stack;
    wait.is_idle = !wait.peer;
  } else if (may_be_idle(trace, call)) {
    const bool is_brief = call.action == Action::await && !call.open_ended &&
                          row.end - row.begin <= settings.longest_wake() * std::max(call.count, 1U);
    wait.until = is_brief ? row.begin : row.end;
    wait.is_idle = true;
  }
  const bool has_kind = !wait.is_idle || call.paradigm == Paradigm::mpi || (latest != nullptr && !call.open_ended);
  if (has_kind && wait.object) wait.kind = kind_of(trace.objects[wait.object], latest);
  return wait;
}

void judge_wait(const Trace& trace, const Teams& teams, const Lane& lane, Wait& wait) {
  const Team& own = teams.of(lane.id);
  if (wait.kind == WaitKind::condition && (own.is_parked || lane.location.is_helper)) {
    if (!trace.states_waits) wait.kind = WaitKind::idle;
    wait.is_idle = true;
  }
  if (wait.kind == WaitKind::condition && wait.peer &&
      teams.serves(trace, teams.id_of[lane.id], teams.id_of[wait.peer]) &&
      trace.objects[wait.object].type == ObjectType::socket) {
    wait.kind = WaitKind::idle;
    wait.is_idle = true;
    return;
  }
  // A pool that is never shut down waits for the program's end, as an empty slot does.
  const Call& call = lane.calls.shape(wait.call);
  if (call.open_ended && call.action == Action::await && trace.complete && lane.location.creator && own.is_working &&
      call.paradigm != Paradigm::mpi) {
    wait.peer = lane.location.creator;
    wait.peer_stack = {};
    wait.kind = call.paradigm == Paradigm::openmp ? WaitKind::idle : WaitKind::condition;
    wait.is_idle = false;
  }
  // A coordinator that waits for a team loses nothing. The members' waits for one another tell that story.
  if ((wait.kind == WaitKind::join || wait.kind == WaitKind::condition) && wait.peer && teams.of(wait.peer).slots > 1 &&
      !teams.same(lane.id, wait.peer) && !teams.serves(trace, teams.id_of[wait.peer], teams.id_of[lane.id])) {
    const Team& team = teams.of(wait.peer);
    // It may share a queue with them, but one wait for much of their work is no wait for an item.
    const bool is_for_all = !own.is_working && (wait.until - wait.begin) * load_over_item > team.load();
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

void list_waits(const Trace& trace, const Settings& settings, Lane& lane) {
  const bool needs_every_call =
      std::ranges::any_of(lane.calls.shapes, [&](const Call& call) { return may_be_idle(trace, call); });
  lane.waits.reserve(lane.dependencies.size() / 2);
  auto next = lane.dependencies.begin();
  for (std::uint32_t i = 0; i < lane.rows.size(); ++i) {
    if (!needs_every_call && next == lane.dependencies.end()) break;
    if (!needs_every_call) i = next->call;
    const auto first = next;
    while (next != lane.dependencies.end() && next->call == i) ++next;
    const Wait wait = wait_in(trace, settings, lane, i, {first, next});
    if (wait.until > wait.begin) lane.waits.push_back(wait);
  }
}

void judge_waits(Partition& partition, const Teams& teams) {
  for (Lane& lane : partition.lanes) {
    for (Wait& wait : lane.waits) {
      const bool may_change = wait.is_idle || wait.kind == WaitKind::join || wait.kind == WaitKind::condition;
      // A flow was put there to say that this wait matters.
      const bool is_flow = wait.object && partition.trace.objects[wait.object].type == ObjectType::flow;
      if (may_change && !is_flow) judge_wait(partition.trace, teams, lane, wait);
    }
  }
  for (const Team& team : teams.all) {
    if (!team.is_working && team.neighbours.empty()) continue;
    std::map<LocationId, std::vector<LocationId>> by_creator;
    for (const LocationId member : team.members) {
      // Where waits cannot be seen, a late start or an early end could have any cause.
      const trace::Location& location = partition.trace.locations[member];
      if (location.creator && !location.is_callback && partition.trace.processes[location.process].sees_calls &&
          !partition.trace.is_rank(member))
        by_creator[location.creator].push_back(member);
    }
    for (const auto& [creator, members] : by_creator) {
      for (const auto& slot : assign_slots(partition.trace, members)) add_slot_waits(partition, slot);
    }
  }
  for (Lane& lane : partition.lanes) {
    // The wait for a slot's first member comes before all its others.
    if (!lane.waits.empty() && lane.waits.back().call == no_call) sort_by(lane.waits, &Wait::until);
  }
}

}  // namespace culprit::analysis
