#include "analysis/waits/waits.hpp"

namespace culprit::analysis {
namespace {

WaitKind kind_of(const trace::Object& object, const Link& link) {
  switch (object.kind) {
    case ObjectKind::lock:
    case ObjectKind::handoff: return object.wait;
    case ObjectKind::barrier: return WaitKind::barrier;
    case ObjectKind::end: return WaitKind::join;
    default: return link.is_rendezvous && object.type == "futex" ? WaitKind::barrier : WaitKind::condition;
  }
}

void list_call_waits(const Trace& trace, const Teams& teams, Lane& lane) {
  for (std::uint32_t i = 0; i < lane.parts.size(); ++i) {
    const Call& call = lane.timeline.calls[i];
    const Link& link = lane.links[i];
    const Parts& parts = lane.parts[i];
    if (parts.waited + parts.idle == 0) continue;
    Wait wait{call.begin,    call.begin + parts.waited + parts.idle,  WaitKind::idle, i,
              call.stack,    link.object ? link.object : call.object, link.peer,      link.peer_stack,
              parts.idle > 0};
    if (parts.waited > 0 || (call.paradigm == Paradigm::mpi && call.object))
      wait.kind = kind_of(trace.objects[wait.object], link);
    if (wait.kind == WaitKind::condition && teams.of(lane.id).is_parked) {
      wait.kind = WaitKind::idle;
      wait.is_idle = true;
    }
    // A pool that is never shut down waits for the program's end, as an empty seat does.
    if (call.open_ended && call.action == Action::await && trace.complete && lane.location.creator &&
        teams.of(lane.id).is_working && call.paradigm != Paradigm::mpi) {
      wait = {wait.begin,
              wait.until,
              call.paradigm == Paradigm::openmp ? WaitKind::idle : WaitKind::condition,
              i,
              call.stack,
              call.object,
              lane.location.creator};
    }
    // A coordinator that waits for a team loses nothing. The members' waits for one another tell that story.
    if ((wait.kind == WaitKind::join || wait.kind == WaitKind::condition) && teams.of(wait.peer).seats > 1 &&
        !teams.same(lane.id, wait.peer)) {
      const Team& own = teams.of(lane.id);
      wait.is_idle |= wait.kind == WaitKind::join || (own.seats == 1 && own.neighbours.empty());
    }
    lane.waits.push_back(wait);
  }
}

void add_seat_waits(Partition& partition, const std::vector<LocationId>& seat) {
  const auto& locations = partition.trace.locations;
  const LocationId creator = locations[seat.front()].creator;
  const auto add = [&](LocationId id, Ns begin, Ns until, StackId stack) {
    if (!partition.owns(id) || until <= begin) return;
    partition.lane(id).waits.push_back(
        {.begin = begin, .until = until, .kind = WaitKind::start_stop, .peer = creator, .peer_stack = stack});
  };
  add(seat.front(), locations[creator].begin, locations[seat.front()].created, locations[seat.front()].created_at);
  for (std::size_t i = 0; i + 1 < seat.size(); ++i) {
    add(seat[i], locations[seat[i]].end, locations[seat[i + 1]].created, locations[seat[i + 1]].created_at);
  }
  add(seat.back(), locations[seat.back()].end, locations[creator].end, {});
}

}  // namespace

void list_waits(Partition& partition, const Teams& teams) {
  for (Lane& lane : partition.lanes) list_call_waits(partition.trace, teams, lane);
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
      for (const auto& seat : assign_seats(partition.trace, members)) add_seat_waits(partition, seat);
    }
  }
  for (Lane& lane : partition.lanes) std::ranges::stable_sort(lane.waits, {}, &Wait::until);
}

const char* name_of(WaitKind kind) {
  constexpr std::array names{"barrier",        "lock",         "condition",   "join",          "idle",
                             "start_stop",     "task_wait",    "late_sender", "late_receiver", "all_to_all",
                             "late_broadcast", "early_reduce", "early_scan",  "one_sided"};
  return names[static_cast<std::size_t>(kind)];
}

}  // namespace culprit::analysis
