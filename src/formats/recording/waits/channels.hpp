#pragma once

// Reads, writes, polls and signals. A channel is one direction of a pipe, a connection or an eventfd, or the way by
// which connections or signals reach a process. With both ends in the trace it is a queue: a read or a poll waits for
// data, and a write for room. Anything else is I/O, a wait for a service outside, or idle time until the next request.

#include <set>

#include "formats/recording/import.hpp"

namespace culprit::formats {

class Channels {
 public:
  /// Gives the object for a descriptor's or a channel's number. Each `part` of it is an object of its own.
  using ObjectOf =
      std::function<trace::ObjectId(std::uint64_t number, trace::ObjectKind kind, trace::ObjectType type, int part)>;

  /// It also notes which processes are servers and which are clients.
  Channels(const Import& import, ObjectOf object_of);

  /// Null if the number is no descriptor's or channel's.
  [[nodiscard]] const wire::ObjectRow* file_of(std::uint64_t object) const;

  /// The object for plain I/O on it, or none.
  [[nodiscard]] trace::ObjectId io_object(std::uint64_t object, bool is_read) const;

  /// Adds what a call that uses a descriptor amounts to.
  void add(const wire::CallRow& row, trace::LocationId id, trace::Call call, std::vector<trace::Call>& calls);

 private:
  struct Channel {
    trace::LocationId writer, reader;  ///< One of each.
    bool has_several = false;          ///< Of either.
  };

  /// The channel that a call reads from or writes to, or 0.
  [[nodiscard]] std::uint64_t channel_of(std::uint64_t object, bool is_input) const;
  void note_use(const wire::CallRow& row, trace::LocationId id, trace::Trace& trace);
  [[nodiscard]] bool has_both_ends(const wire::CallRow& row, std::uint64_t channel) const;
  [[nodiscard]] bool waits_for_outside(const wire::CallRow& row) const;
  void add_transfer(const wire::CallRow& row, trace::LocationId id, trace::Call call, std::vector<trace::Call>& calls);

  ObjectOf object_of_;
  bool is_attached_;
  std::unordered_map<std::uint64_t, const wire::ObjectRow*> files_;
  std::unordered_map<std::uint64_t, Channel> channels_;
  std::set<std::uint64_t> accepted_;
};

/// A poll that timed out is a part of the wait that the next one from its place ends. join_renewed_waits joins them.
void renew_polls(std::vector<trace::Call>& calls);

}  // namespace culprit::formats
