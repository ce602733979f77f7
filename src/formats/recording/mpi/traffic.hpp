#pragma once

// The recording's MPI rows, with each message and each collective put together from the calls that took part.

#include <functional>
#include <unordered_set>

#include "formats/eager.hpp"
#include "formats/recording/mpi/job.hpp"

namespace culprit::formats::mpi {

/// An index into the rows, which are in order of thread and time.
using Row = std::uint32_t;
inline constexpr Row no_row = ~Row{0};

/// One process's part in something: the call that began it, and the one that completed it, which may be the same.
struct Part {
  Row begun = no_row;
  Row ended = no_row;
};

struct Message {
  GroupId group;
  Part send;
  Part receive;  ///< A probe's has no `begun`.
  std::uint64_t bytes = 0;
  std::uint8_t flags = 0;
};

struct Participant : Part {
  Membership membership;
  wire::Role role = wire::Role::none;
  int root = 0;
  std::uint64_t bytes = 0;
  const Operation* persistent = nullptr;  ///< If it was begun by starting a request.
};

struct Collective {
  wire::Role role;
  std::vector<Participant> participants;
};

/// A call that never returned, or a request that nothing answered, and whom it needed. 0 is unknown.
struct Need {
  GroupId group;
  std::uint32_t process = 0;
  bool is_send = false;
  Row begun = no_row;  ///< The call that began the send or the receive.
};

struct Traffic {
  std::vector<Message> messages;
  std::vector<Collective> collectives;
  /// The call that began each I/O or one-sided request, by the one that completed it.
  std::unordered_map<Row, Row> other_requests;
  std::unordered_map<Row, Need> needs;
  std::unordered_map<std::uint32_t, Need> open_requests;  ///< One for each process.
  /// The calls whose other side is unknown: on a communicator or request that no wrapper made, or with no recorded
  /// send.
  std::unordered_set<Row> unexplained;
  std::int64_t sends = 0;
  std::int64_t unmatched_sends = 0;
  std::int64_t unmatched_receives = 0;

  /// The row itself, unless it completes one of `other_requests`.
  [[nodiscard]] Row origin_of(Row row) const {
    const auto request = other_requests.find(row);
    return request != other_requests.end() ? request->second : row;
  }
};

/// For a recording that lacks some calls: which unbroken stretch of it a time is in.
using Stretches = std::function<std::int64_t(Ns)>;

/// Sorts the rows, and matches them. `stretches` is empty if no call is missing.
Traffic match_traffic(const Job& job, std::vector<wire::MessageRow>& rows, const Stretches& stretches);

inline bool continues(const wire::MessageRow& row) { return (row.flags & wire::message_flags::continues) != 0; }
inline bool never_returned(const wire::MessageRow& row) {
  return (row.flags & wire::message_flags::never_returned) != 0;
}

/// The first row of the call that a row belongs to.
inline Row call_of(const std::vector<wire::MessageRow>& rows, Row row) {
  while (row > 0 && continues(rows[row]) && rows[row - 1].thread == rows[row].thread) --row;
  return row;
}

}  // namespace culprit::formats::mpi
