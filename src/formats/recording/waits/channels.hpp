#pragma once

// Reads and writes. A pipe, an eventfd or a pair of sockets with both ends in the trace is a queue: a read waits for
// data and makes room, and a write does the reverse. Anything else is I/O, or a wait for the world outside.

#include <set>

#include "formats/recording/import.hpp"

namespace culprit::formats {

class Channels {
 public:
  /// Gives the object for a descriptor's number. Each `part` of it is an object of its own.
  using ObjectOf =
      std::function<trace::ObjectId(std::uint64_t number, trace::ObjectKind kind, trace::ObjectType type, int part)>;

  /// It also notes which processes are servers and which are clients.
  Channels(const Import& import, ObjectOf object_of);

  /// Null if the object is no descriptor.
  [[nodiscard]] const wire::ObjectRow* file_of(std::uint64_t object) const;

  /// Adds what a read, a write or other I/O amounts to.
  void add_io(const wire::CallRow& row, trace::LocationId id, trace::Call call, std::vector<trace::Call>& calls);

 private:
  /// Who writes into a pipe or socket, and who reads that out.
  struct Channel {
    trace::LocationId writer, reader;
  };

  /// Where what is written to a descriptor is read.
  [[nodiscard]] std::uint64_t destination(std::uint64_t object) const;
  void add_transfer(trace::LocationId id, trace::Call call, std::uint64_t through, bool is_read,
                    std::vector<trace::Call>& calls);

  ObjectOf object_of_;
  std::unordered_map<std::uint64_t, const wire::ObjectRow*> files_;
  std::unordered_map<std::uint64_t, Channel> channels_;
  std::set<std::uint64_t> accepted_;
};

}  // namespace culprit::formats
