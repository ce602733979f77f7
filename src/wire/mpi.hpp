#pragma once

// What is recorded of MPI. Handles are kept as the program saw them, and the reader works out what they stood for.
// The numbers are part of the recording format: add at the end only.

#include <cstdint>

namespace culprit::wire {

enum class Role : std::uint8_t {
  none,
  local,  ///< It depends on no other rank.
  polls,  ///< A run of failed tests and probes. `tag` is their number, and `bytes` the nanoseconds inside them.
  send,
  receive,
  probe,
  start,     ///< Of a persistent request.
  complete,  ///< `peer` and `tag` are from its status.
  cancelled,
  freed,
  init,
  finalize,
  barrier,
  all_to_all,
  one_to_all,  ///< For these two, `peer` is the root.
  all_to_one,
  scan,
  neighbours,
  partner,  ///< One neighbour that the call receives from, or one rank of an epoch's group by its rank in the world.
  fence,
  expose,
  access,
  end_access,
  end_exposure,
  lock,
  unlock,
  remote,  ///< An operation on the window of `peer`, or of any rank.
  io,
  collective_io,
  prepare,  ///< Makes a persistent collective. A library may or may not wait for the other members there.
  ready,    ///< Some partitions of the send `request` may leave.
  arrived,  ///< A partition of the receive `request` is there.
  sums,     ///< Of one site's calls between two windows. As for `polls`, and `request` is how many were sends.
};

inline constexpr Role last_role = Role::sums;

/// Whether a record stands for `tag` calls, with `bytes` nanoseconds inside them.
constexpr bool stands_for_many(Role role) { return role == Role::polls || role == Role::sums; }

namespace message_flags {
enum : std::uint8_t {
  continues = 1,  ///< More about the call of the record before.
  nonblocking = 2,
  synchronous = 4,
  buffered = 8,
  shared = 16,
  never_returned = 32,
  partitioned = 64,
};
}  // namespace message_flags

// Besides a rank, `peer` can be one of these. `tag` can be `any`.
inline constexpr std::int32_t any = -1;
inline constexpr std::int32_t no_rank = -2;
inline constexpr std::int32_t own_rank = -3;

enum class Definition : std::uint8_t {
  world,  ///< `members` identifies the job, where the launcher says which it is.
  self,
  communicator,
  window,
  file,
  sending,  ///< A persistent request: `parent` is its communicator, `rank` its peer and `members` its bytes.
  receiving,
  renamed,  ///< The persistent request `parent` has a new handle.
  undefined,
  finalized,
  unknown_library,
  collective,  ///< A persistent one, as `sending`. `rank` is its root and `tag` its Role.
  source,      ///< `rank` is one neighbour that the persistent collective `handle` receives from.
};

}  // namespace culprit::wire
