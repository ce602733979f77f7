#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/units.hpp"

namespace culprit::record {

class SignalWitness;

/// To add to the environment.
using Variables = std::vector<std::pair<std::string, std::string>>;

/// The user's program. It keeps our descriptors, signal settings and process group, and is sent the signals that other
/// processes send to us alone.
class Child {
 public:
  /// Forks, and holds the child before its exec. It is given the runtime only if `arena` exists by its release.
  /// With an `output`, its standard output goes to that file and its standard error nowhere.
  Child(const std::vector<std::string>& command, const Path& arena, const Variables& variables = {},
        const Path& output = {});
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  [[nodiscard]] pid_t id() const { return id_; }

  /// Lets it run. Throws an Error with status 126 or 127 if it cannot be started.
  void release();

  /// Waits for at most `timeout_ns`. Returns the wait status once it has ended.
  std::optional<int> wait(Ns timeout_ns);

  /// Whether someone asked us to stop while it ran.
  [[nodiscard]] bool was_interrupted() const { return was_interrupted_; }

  /// Of the program and the children that it waited for, once it has ended.
  [[nodiscard]] const rusage& usage() const { return usage_; }

 private:
  std::string program_;
  pid_t id_ = 0;
  bool was_interrupted_ = false;
  Descriptor gate_;
  Descriptor signals_;
  std::unique_ptr<SignalWitness> witness_;
  sigset_t old_mask_{};
  // A later child must not inherit what this one's parent needs.
  std::array<struct sigaction, 2> old_actions_{};
  rlimit old_files_{};
  rusage usage_{};
};

/// What a shell would report for a wait status.
int exit_status_of(int status);

/// The file that a shell would run for this name, or empty.
Path find_program(const std::string& name);

}  // namespace culprit::record
