#pragma once

// Reaches the agents of a job through its recording folder. Each launcher has a private folder there, and looks in it
// for requests. No socket is opened, and only that folder's owner can leave one.

#include <atomic>
#include <thread>

#include "live/agent.hpp"

namespace culprit::live {

/// The side of `culprit record`.
class Mailbox {
 public:
  Mailbox() = default;
  ~Mailbox();
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;

  /// Serves in a thread of its own. If the folder cannot be made, nobody can steer.
  void open(const Path& recording, pid_t program);

 private:
  void serve(pid_t program, const Descriptor& folder);

  Path folder_;
  std::thread thread_;
  std::atomic<bool> is_closing_ = false;
};

/// The side of `watch` and `steer`, for one launcher.
class Correspondent {
 public:
  /// One for each launcher that is recording into the folder. Throws an Error if there is none.
  static std::vector<Correspondent> of_job(const Path& recording);

  void send(const Request& request);
  /// Nothing if the launcher has ended. Throws an Error if it does not answer.
  std::optional<Reply> receive();
  [[nodiscard]] const Path& folder() const { return folder_; }

 private:
  Path folder_;
  std::string name_;
  std::int64_t number_ = 0;
  Ns deadline_ = 0;
};

}  // namespace culprit::live
