#pragma once

// One location's MPI records, which become ends and attendances.

#include <optional>

#include "formats/events/track.hpp"

namespace culprit::formats::events {

struct Envelope {
  GroupId group;
  LocationId peer;  ///< The other rank's main location.
  std::uint32_t tag = 0;
  std::uint64_t bytes = 0;
};

struct Collective {
  GroupId group;  ///< None if it needs no other rank.
  WaitKind kind = WaitKind::all_to_all;
  Attendance::Stance stance = Attendance::Stance::member;
  std::uint64_t bytes = 0;
};

/// The object of a group's messages. The one for waits of their senders follows it, once ids are unified.
ObjectId message_object(Catalogue& catalogue, GroupId group);

/// The caller advances the track to each record's time first.
class MpiRecords {
 public:
  using Request = std::optional<std::uint64_t>;

  explicit MpiRecords(Track& track) : track_(track), ends_(track.own_events.ends) {}

  void send(const Envelope& envelope, Request request = {});
  void post_receive(std::uint64_t request);
  void receive(const Envelope& envelope, Request request = {});
  void complete_send(std::uint64_t request);
  void cancel(std::uint64_t request);
  void post_collective(std::uint64_t request);
  void collective(const Collective& collective, Request request = {});
  /// Before the exit that ends a call.
  void close_call() {
    const Role role = track_.call_role();
    if (role >= Role::mpi_wait && role <= Role::mpi_probe && !track_.call().object) note_blank_call(role);
  }
  void finish();

 private:
  ObjectId object_of(GroupId group);
  std::uint32_t mark(trace::Action action, ObjectId object, std::uint64_t bytes = 0);
  void note_blank_call(Role role);
  void guess_completions();

  Track& track_;
  Column<End>& ends_;
  FlatMap<std::uint64_t, std::size_t> requests_;
  FlatMap<std::uint64_t, std::size_t> collectives_;
  std::pair<GroupId, ObjectId> last_object_;
  std::uint32_t probe_ = no_call;
  bool has_completions_ = false;
  struct BlankWait {
    std::uint32_t call;
    bool is_for_all;
  };
  Column<BlankWait> blank_waits_;
};

}  // namespace culprit::formats::events
