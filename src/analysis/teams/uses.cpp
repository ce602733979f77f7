#include "analysis/teams/uses.hpp"

namespace culprit::analysis {
namespace {

bool is_about_lives(const trace::Object& object) {
  return object.kind == ObjectKind::start || object.kind == ObjectKind::end || object.wait == WaitKind::join ||
         object.wait == WaitKind::start_stop;
}

bool is_broadcast(const trace::Object& object) { return object.wait == WaitKind::late_broadcast; }

std::map<ObjectId, Use> list_uses(const Trace& trace, const Lane& lane, bool has_broadcasts) {
  std::map<ObjectId, Use> uses;
  const std::vector<std::int64_t> counts = lane.calls.count_shapes();
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const Call& call = lane.calls.shapes[i];
    if (counts[i] == 0 || !call.object || is_about_lives(trace.objects[call.object])) continue;
    if (call.action > Action::notify && !trace.states_waits) continue;
    Use& use = uses.try_emplace(call.object, Use{call.object, lane.id}).first->second;
    const bool is_mpi = call.paradigm == Paradigm::mpi;
    if (call.action == Action::notify || (call.moves_data && call.folded)) use.notifies += call.count * counts[i];
    if (call.action == Action::acquire || call.action == Action::await) use.takes += call.count * counts[i];
    if (call.action == Action::meet && is_mpi) use.collectives += counts[i];
    // An export has only the waits, and not the meetings in which they were.
    const WaitKind kind = trace.objects[call.object].wait;
    const bool is_stated_meeting =
        trace.states_waits && trace.processes.size() == 1 && (kind == WaitKind::barrier || kind == WaitKind::idle);
    use.meets |= !is_mpi && (call.action == Action::meet || is_stated_meeting);
  }
  // A broadcast is no meeting, but it keeps the ranks in step too.
  for (const Dependency& one : has_broadcasts ? lane.dependencies : std::span<const Dependency>()) {
    if (!is_broadcast(trace.objects[one.object])) continue;
    if (const auto use = uses.find(lane.calls.shape(one.call).object); use != uses.end()) ++use->second.collectives;
  }
  // Only the matching finds the barriers that are made of a condition.
  for (const Dependency& one : lane.matched) {
    if (one.role == Dependency::Role::meets && trace.objects[one.object].kind != ObjectKind::handoff)
      uses.at(one.object).meets = true;
  }
  return uses;
}

}  // namespace

std::vector<Use> gather_uses(Partition& partition) {
  Mail<Use> mail(partition.exchange);
  const bool has_broadcasts = std::ranges::any_of(partition.trace.objects, is_broadcast);
  for (const Lane& lane : partition.lanes) {
    for (const auto& [object, use] : list_uses(partition.trace, lane, has_broadcasts)) mail.send_to_all(use);
  }
  std::vector<Use> uses = mail.deliver();
  std::ranges::sort(uses);
  return uses;
}

}  // namespace culprit::analysis
