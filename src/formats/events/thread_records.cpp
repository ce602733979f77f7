#include "formats/events/thread_records.hpp"

#include "base/text.hpp"

namespace culprit::formats::events {
namespace {

using trace::Action;
using trace::Paradigm;
using trace::Rest;
using Family = ObjectKey::Family;

}  // namespace

ObjectId ThreadRecords::object(Family family, WaitKind wait, std::uint64_t id) {
  return track_.shard.catalogue.intern(ObjectKey{family, family >= Family::flow ? 0 : process_, id, wait});
}

End& ThreadRecords::add_end(End::Link link, ObjectId object, std::uint64_t id, std::uint32_t call, bool is_send) {
  End end{
      call,        is_send ? no_call : call, static_cast<std::uint32_t>(id >> 32U), static_cast<std::uint32_t>(id), 0,
      object.index};
  end.link = link;
  end.is_send = is_send;
  track_.own_events.ends.push_back(end);
  return track_.own_events.ends.back();
}

void ThreadRecords::fork() { fork_ = track_.mark(Action::overhead, {}, Paradigm::openmp); }

void ThreadRecords::begin_team(GroupId team, std::uint32_t number) {
  if (teams_.size() < deepest_nesting) teams_.push_back(team);
  const std::uint32_t fork = std::exchange(fork_, no_call);
  if (!team) return;
  Catalogue& catalogue = track_.shard.catalogue;
  Attendance attendance{fork,
                        fork,
                        team,
                        catalogue.intern(ObjectKey{Family::team, team.index, 0, WaitKind::idle}),
                        number,
                        Attendance::Pattern::from_root,
                        Attendance::Stance::root};
  if (fork == no_call) {
    const StackId idle =
        catalogue.push(track_.stack(), catalogue.intern(Region{"the OpenMP runtime", Role::idle, false}));
    attendance.stance = Attendance::Stance::member;
    attendance.posted = attendance.done = track_.mark_stretch(
        {.action = Action::idle, .object = attendance.object, .stack = idle, .paradigm = Paradigm::openmp});
    if (track_.in_call()) track_.call().paradigm = Paradigm::openmp;
  }
  track_.own_events.attendances.push_back(attendance);
}

void ThreadRecords::end_team() {
  if (!teams_.empty()) teams_.pop_back();
}

void ThreadRecords::meet(std::uint32_t number) {
  // With no team on record, others may or may not have been waited for.
  if (teams_.empty()) return;
  const GroupId team = teams_.back();
  const auto construct = static_cast<std::uint64_t>(is_work(track_.outer_role()) ? track_.outer_role() : Role::user);
  const ObjectId barrier =
      team ? track_.shard.catalogue.intern(ObjectKey{Family::team, team.index, construct, WaitKind::barrier})
           : ObjectId();
  const std::uint32_t call = track_.mark(team ? Action::meet : Action::overhead, barrier, Paradigm::openmp);
  if (team) track_.own_events.attendances.push_back({call, call, team, barrier, number});
}

// A task's id is doubled for its creation, and is one more than that for its completion.

void ThreadRecords::create_task(std::uint64_t id) {
  const ObjectId tasks = object(Family::task, WaitKind::task_wait);
  add_end(End::Link::signal, tasks, id * 2, track_.mark(Action::notify, tasks, Paradigm::openmp), true);
  tasks_.back().children.push_back(id);
}

void ThreadRecords::switch_task(std::uint64_t id) {
  // Tied tasks nest, so the one that resumes is the one beneath.
  if (tasks_.size() > 1 && tasks_[tasks_.size() - 2].id == id) tasks_.pop_back();
  if (id == 0 || id == tasks_.back().id || tasks_.size() >= deepest_nesting) return;
  tasks_.push_back({id});
  const ObjectId tasks = object(Family::task, WaitKind::task_wait);
  add_end(End::Link::signal, tasks, id * 2, track_.mark(Action::await, tasks, Paradigm::openmp), false);
}

void ThreadRecords::complete_task(std::uint64_t id) {
  if (tasks_.size() > 1 && tasks_.back().id == id) tasks_.pop_back();
  const ObjectId tasks = object(Family::task, WaitKind::task_wait);
  add_end(End::Link::signal, tasks, id * 2 + 1, track_.mark(Action::notify, tasks, Paradigm::openmp), true);
}

void ThreadRecords::await_children() {
  const ObjectId tasks = object(Family::task, WaitKind::task_wait);
  const std::uint32_t call = track_.mark(Action::await, tasks, Paradigm::openmp);
  for (const std::uint64_t child : std::exchange(tasks_.back().children, {}))
    add_end(End::Link::signal, tasks, child * 2 + 1, call, false);
}

void ThreadRecords::create_thread(std::uint64_t id) {
  const ObjectId start = object(Family::thread, WaitKind::start_stop);
  add_end(End::Link::birth, start, id, track_.mark(Action::notify, start, Paradigm::threads), true);
}

void ThreadRecords::begin_thread(std::uint64_t id) {
  const ObjectId start = object(Family::thread, WaitKind::start_stop);
  add_end(End::Link::birth, start, id, track_.mark(Action::await, start, Paradigm::threads), false);
}

void ThreadRecords::end_thread(std::uint64_t id) {
  const ObjectId end = object(Family::thread, WaitKind::join);
  add_end(End::Link::signal, end, id, track_.mark(Action::notify, end, Paradigm::threads), true);
}

void ThreadRecords::join_thread(std::uint64_t id) {
  const ObjectId end = object(Family::thread, WaitKind::join);
  add_end(End::Link::signal, end, id, track_.mark(Action::await, end, Paradigm::threads), false);
}

ObjectId ThreadRecords::lock_object(std::uint64_t lock, bool is_openmp) {
  track_.own_events.summary.has_locks = true;
  const Family family = !is_openmp                              ? Family::mutex
                        : contains(track_.call_name(), "_lock") ? Family::openmp_lock
                                                                : Family::critical;
  return object(family, WaitKind::lock, lock);
}

void ThreadRecords::acquire(std::uint64_t lock, bool is_openmp) {
  // A call that has released the lock is a wait on a condition, of which the trace knows no more.
  if (track_.in_call() && track_.call().action == Action::release) track_.split(locked_);
  // An export marks the end of another's wait wherever it falls, and that is no call of its own.
  const Action done = track_.call().action;
  const bool has_acted = done < Action::overhead && (done != Action::notify || !track_.shard.layout.states_waits);
  if (track_.in_call() && (track_.call().count == 0 || has_acted)) track_.split(track_.now());
  track_.mark(Action::acquire, lock_object(lock, is_openmp), is_openmp ? Paradigm::openmp : Paradigm::threads);
  track_.call().contended = true;
  track_.call().shared = contains(track_.call_name(), "rdlock");
  locked_ = track_.now();
}

void ThreadRecords::release(std::uint64_t lock, bool is_openmp) {
  // The time between a taking and a release in one region is the section's own.
  if (track_.in_call() && track_.call().action <= Action::release) track_.split(locked_);
  track_.mark(Action::release, lock_object(lock, is_openmp), is_openmp ? Paradigm::openmp : Paradigm::threads);
  track_.call().count = 1;
  locked_ = track_.now();
}

void ThreadRecords::start_flow(std::uint64_t id, bool is_relay) {
  const bool in_mpi = is_mpi(track_.call_role());
  const ObjectId flow = object(Family::flow, in_mpi ? WaitKind::late_sender : WaitKind::condition);
  if (is_relay || track_.call_role() == Role::idle) track_.split(track_.now());
  add_end(End::Link::flow, flow, id, track_.mark(Action::notify, flow, Paradigm::threads), true).is_synchronous =
      is_relay;
  track_.own_events.summary.messages += in_mpi ? 1 : 0;
}

void ThreadRecords::end_flow(std::uint64_t id) {
  const ObjectId flow = object(Family::flow, is_mpi(track_.call_role()) ? WaitKind::late_sender : WaitKind::condition);
  const std::uint32_t idle = track_.in_call() ? no_call : track_.idle_before();
  End& end = add_end(End::Link::flow, flow, id,
                     track_.mark_stretch({.action = Action::await, .object = flow, .rest = Rest::work}), false);
  end.is_either = idle != no_call;
  if (end.is_either) end.posted = idle;
}

void ThreadRecords::release_stated(WaitKind kind, std::uint64_t id) {
  const ObjectId stated = object(Family::stated, kind);
  add_end(End::Link::stated, stated, id, track_.mark(Action::notify, stated, Paradigm::threads), true);
}

void ThreadRecords::await_stated(WaitKind kind, std::uint64_t id) {
  const ObjectId stated = object(Family::stated, kind);
  const std::uint32_t call = track_.mark_stretch({.action = Action::await, .object = stated});
  if (id != 0) add_end(End::Link::stated, stated, id, call, false);
  if (id == 0) track_.own_events.timeline.dependencies.push_back({track_.now(), call, stated});
  const bool is_idle = track_.call_role() == Role::idle;
  track_.split(track_.now());
  if (track_.in_call() && !is_idle && track_.call().rest == Rest::unknown) track_.call().rest = Rest::usual;
}

}  // namespace culprit::formats::events
