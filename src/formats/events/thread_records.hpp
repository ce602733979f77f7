#pragma once

// One location's records of threads, OpenMP, locks and flows. The caller advances the track to each one's time first.

#include "formats/events/track.hpp"

namespace culprit::formats::events {

class ThreadRecords {
 public:
  explicit ThreadRecords(Track& track) : track_(track), process_(track.location().process.index) {}

  void fork();
  /// `number` is as in Attendance.
  void begin_team(GroupId team, std::uint32_t number = 0);
  void end_team();
  /// The open call is a barrier of the innermost team.
  void meet(std::uint32_t number = 0);
  /// Before the exit that ends a call.
  void close_call() {
    if (track_.call_role() == Role::openmp_barrier) meet();
    if (track_.call_role() == Role::openmp_task_wait) await_children();
  }

  void create_task(std::uint64_t id);
  /// 0 is the thread's implicit task.
  void switch_task(std::uint64_t id);
  void complete_task(std::uint64_t id);

  void create_thread(std::uint64_t id);
  void begin_thread(std::uint64_t id);
  void end_thread(std::uint64_t id);
  void join_thread(std::uint64_t id);

  void acquire(std::uint64_t lock, bool is_openmp);
  void release(std::uint64_t lock, bool is_openmp);

  void start_flow(std::uint64_t id, bool is_relay = false);
  void end_flow(std::uint64_t id);

  /// For Culprit's exports: this location ends a wait now.
  void release_stated(WaitKind kind, std::uint64_t id);
  /// And the open call's wait ends now. With an id of 0, nobody ended it.
  void await_stated(WaitKind kind, std::uint64_t id);

 private:
  struct Task {
    std::uint64_t id = 0;
    std::vector<std::uint64_t> children;
  };

  ObjectId object(ObjectKey::Family family, WaitKind wait, std::uint64_t id = 0);
  ObjectId lock_object(std::uint64_t lock, bool is_openmp);
  End& add_end(End::Link link, ObjectId object, std::uint64_t id, std::uint32_t call, bool is_send);
  void await_children();

  Track& track_;
  std::uint32_t process_;
  std::vector<GroupId> teams_;
  std::vector<Task> tasks_{1};
  std::uint32_t fork_ = no_call;
  Ns locked_ = 0;  ///< The last taking or release.
};

}  // namespace culprit::formats::events
