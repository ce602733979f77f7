#pragma once

// The sockets, pipes and eventfds that a blocked thread waits on, and the processes that have their other ends.

#include "live/subject.hpp"
#include "live/transcript/sockets.hpp"

namespace culprit::live {

/// Who could end a wait.
struct Awaited {
  struct Link {
    std::uint64_t object = 0;  ///< The waiter's end.
    std::uint64_t other = 0;   ///< The same, for a pipe or an eventfd.
    pid_t holder = 0;          ///< A process that has the other end.
    auto operator<=>(const Link&) const = default;
  };

  std::vector<Link> links;
  std::uint64_t service = 0;  ///< A connection that the program has made to something outside.
  bool is_for_room = false;   ///< The thread writes.
  auto operator<=>(const Awaited&) const = default;
};

class Channels {
 public:
  /// Null if the thread waits on nothing of the kind, or may as well be waiting for a request from outside. It stays
  /// valid.
  const Awaited* awaited_by(const Subject& subject, const Sighting& sighting, const std::vector<Subject*>& all);

  /// Both ends of all that any thread was found to wait on.
  [[nodiscard]] const std::map<std::uint64_t, wire::ObjectRow>& objects() const { return objects_; }
  /// The processes that have made a connection to one that waits on it.
  [[nodiscard]] const std::set<pid_t>& clients() const { return clients_; }

 private:
  /// Reads the descriptors of every process, and the host's sockets.
  void survey(const std::vector<Subject*>& all);
  Awaited resolve(const Subject& subject, const Sighting& sighting);
  /// Returns the object's number.
  std::uint64_t note(const std::string& name);

  std::map<std::pair<pid_t, int>, std::string> names_;  ///< Of descriptors, as /proc has them.
  std::map<std::string, std::set<pid_t>> readers_, writers_;
  std::map<std::uint64_t, Socket> sockets_;
  Ns next_survey_ = 0;
  std::map<pid_t, std::pair<std::array<std::uint64_t, 2>, const Awaited*>> latest_;  ///< By thread, with its call.
  std::set<pid_t> clients_;
  std::set<Awaited> kept_;
  std::map<std::uint64_t, wire::ObjectRow> objects_;
};

}  // namespace culprit::live
