#include "formats/events/mpi_records.hpp"

namespace culprit::formats::events {
namespace {

using trace::Action;

void address(End& end, const Envelope& envelope, ObjectId object) {
  end.peer = envelope.peer.index;
  end.tag = envelope.tag;
  end.bytes = static_cast<std::uint32_t>(std::min<std::uint64_t>(envelope.bytes, ~0U));
  end.object = object.index;
  end.is_void = !envelope.peer;
}

Attendance::Pattern pattern_of(WaitKind kind) {
  switch (kind) {
    case WaitKind::late_broadcast: return Attendance::Pattern::from_root;
    case WaitKind::early_reduce: return Attendance::Pattern::to_root;
    case WaitKind::early_scan: return Attendance::Pattern::scan;
    default: return Attendance::Pattern::all;
  }
}

}  // namespace

ObjectId message_object(Catalogue& catalogue, GroupId group) {
  catalogue.intern(ObjectKey{ObjectKey::Family::communicator, group.index, 0, WaitKind::late_receiver});
  return catalogue.intern(ObjectKey{ObjectKey::Family::communicator, group.index, 0, WaitKind::late_sender});
}

ObjectId MpiRecords::object_of(GroupId group) {
  if (group != last_object_.first || !last_object_.second)
    last_object_ = {group, message_object(track_.shard.catalogue, group)};
  return last_object_.second;
}

std::uint32_t MpiRecords::mark(Action action, ObjectId object, std::uint64_t bytes) {
  track_.own_events.summary.communicates = true;
  return track_.mark(action, object, trace::Paradigm::mpi, bytes);
}

void MpiRecords::send(const Envelope& envelope, Request request) {
  const ObjectId object = object_of(envelope.group);
  End end{mark(Action::notify, object, envelope.bytes)};
  address(end, envelope, object);
  end.is_send = true;
  end.is_synchronous = track_.call_role() == Role::mpi_synchronous;
  if (request) requests_[*request] = ends_.size();
  if (!request) end.done = end.posted;
  ends_.push_back(end);
  ++track_.own_events.summary.messages;
}

void MpiRecords::post_receive(std::uint64_t request) {
  requests_[request] = ends_.size();
  ends_.push_back({.posted = mark(Action::overhead, {}), .is_vague = true, .is_void = true});
}

void MpiRecords::receive(const Envelope& envelope, Request request) {
  const ObjectId object = object_of(envelope.group);
  const std::uint32_t call = mark(Action::await, object, envelope.bytes);
  const auto posted = request ? requests_.find(*request) : requests_.end();
  const bool is_posted = posted != requests_.end() && !ends_[posted->second].is_send;
  if (!is_posted) {
    // A probe has no record, but it waited for the message that is received next.
    ends_.push_back({.posted = probe_ != no_call ? probe_ : call, .is_either = probe_ != no_call});
    if (probe_ != no_call)
      track_.own_events.revise(probe_, [&](trace::Call& probe) {
        std::tie(probe.action, probe.object, probe.rest) = std::tuple(Action::await, object, trace::Rest::usual);
      });
  }
  End& end = is_posted ? ends_[posted->second] : ends_.back();
  address(end, envelope, object);
  end.done = call;
  end.is_vague = false;
  probe_ = no_call;
  has_completions_ |= is_posted;
  if (is_posted) requests_.erase(posted);
}

void MpiRecords::complete_send(std::uint64_t request) {
  const auto posted = requests_.find(request);
  if (posted == requests_.end() || !ends_[posted->second].is_send) return;
  End& end = ends_[posted->second];
  end.done = mark(Action::await, ObjectId(end.object), end.bytes);
  has_completions_ = true;
  requests_.erase(posted);
}

void MpiRecords::cancel(std::uint64_t request) {
  const auto posted = requests_.find(request);
  if (posted == requests_.end()) return;
  ends_[posted->second].is_void = true;
  ends_[posted->second].is_vague = false;
  requests_.erase(posted);
}

void MpiRecords::post_collective(std::uint64_t request) {
  collectives_[request] = track_.own_events.attendances.size();
  track_.own_events.attendances.push_back({mark(Action::overhead, {})});
}

void MpiRecords::collective(const Collective& collective, Request request) {
  if (track_.call_role() >= Role::mpi_init) return;
  if (!collective.group) {
    mark(Action::overhead, {});
    return;
  }
  const Attendance::Pattern pattern = pattern_of(collective.kind);
  const bool is_root = collective.stance == Attendance::Stance::root;
  const bool only_gives = pattern == (is_root ? Attendance::Pattern::from_root : Attendance::Pattern::to_root);
  const bool meets = pattern == Attendance::Pattern::all && !request;
  const ObjectId object = track_.shard.catalogue.intern(
      ObjectKey{ObjectKey::Family::communicator, collective.group.index, 0, collective.kind});
  const std::uint32_t call = mark(meets        ? Action::meet
                                  : only_gives ? Action::notify
                                               : Action::await,
                                  object, collective.bytes);
  if (collective.kind == WaitKind::start_stop && track_.in_call()) track_.call().rest = trace::Rest::fixed;
  const bool holds_all =
      collective.kind == WaitKind::barrier || (collective.kind == WaitKind::all_to_all && collective.bytes > 0);
  Attendance attendance{call, call, collective.group, object, 0, pattern, collective.stance, holds_all};
  Column<Attendance>& all = track_.own_events.attendances;
  const auto posted = request ? collectives_.find(*request) : collectives_.end();
  if (posted == collectives_.end()) return all.push_back(attendance);
  attendance.posted = all[posted->second].posted;
  all[posted->second] = attendance;
  collectives_.erase(posted);
}

void MpiRecords::note_blank_call(Role role) {
  if (role == Role::mpi_probe) {
    probe_ = track_.call_index();
  } else if (!has_completions_) {
    blank_waits_.push_back({track_.call_index(), role == Role::mpi_wait_all});
  }
}

/// Some tracers record no completion at all. Requests are then taken to complete in the order of their posting.
void MpiRecords::guess_completions() {
  const ObjectId object = object_of(track_.shard.layout.world);
  End* next = ends_.begin();
  for (const BlankWait& wait : blank_waits_) {
    for (; next != ends_.end() && next->posted < wait.call; ++next) {
      if (next->done != no_call || next->link != End::Link::message || (next->is_void && !next->is_vague)) continue;
      next->done = wait.call;
      next->is_void = false;
      if (next->is_vague) next->object = object.index;
      track_.own_events.summary.has_vague_receives |= next->is_vague;
      track_.own_events.revise(wait.call, [&](trace::Call& call) {
        std::tie(call.action, call.object, call.rest) = std::tuple(Action::await, object, trace::Rest::usual);
      });
      if (!wait.is_for_all) break;
    }
  }
}

void MpiRecords::finish() {
  if (!has_completions_ && !requests_.empty()) guess_completions();
}

}  // namespace culprit::formats::events
