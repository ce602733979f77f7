#pragma once

// Tells whether, and how, a process that is not our child has ended. Only its parent can wait for it. Until the parent
// does, /proc has its status; after that, a pidfd has it from Linux 6.15 on.

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/files.hpp"
#include "base/units.hpp"

namespace culprit::live {

class ExitWatch {
 public:
  /// It stays with this process, even if another gets the same id.
  explicit ExitWatch(pid_t process);

  /// Sleeps for that long, or until the process ends or a signal comes.
  void pause(Ns time) const;
  /// Whether all of its threads have.
  bool has_ended();
  /// Waits for a process that has begun to end, which takes a while if it is large. One that is dumping core counts.
  bool has_ended_or_is_ending();
  /// As `wait` gives it. Nothing if it has not ended, or its status could not be had.
  [[nodiscard]] std::optional<int> status() const { return status_; }

 private:
  [[nodiscard]] bool is_ending() const;

  pid_t process_;
  Descriptor stat_;
  Descriptor pidfd_;
  bool has_ended_ = false;
  std::optional<int> status_;
};

/// Whether that status is of a fault or an abort, as opposed to a signal by which parents end their children.
bool is_crash(int status);

/// A sentence on how `who` ended. It is empty for status 0, which is no death.
std::string describe_death(const std::string& who, std::optional<int> status);

}  // namespace culprit::live
