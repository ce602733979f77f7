#pragma once

#include <functional>
#include <string>
#include <vector>

#include "record/child.hpp"
#include "record/manifest.hpp"

namespace culprit::record {

struct Extras {
  Variables variables;
  /// Called every few milliseconds, with the program's process and the time since recording began.
  std::function<void(pid_t, Ns)> watch;
  wire::Delay delay;
  std::function<void(pid_t)> started;
};

/// Runs the command once under the plan, and records it into `folder`, which must exist and be empty.
/// Throws an Error only if the program was not started. Trouble after that ends the recording and leaves a warning.
Manifest record(const std::vector<std::string>& command, const wire::Plan& plan, const Path& folder,
                const Extras& extras = {});

/// Runs the command with nothing measured but its time.
Manifest time_alone(const std::vector<std::string>& command, const Variables& variables = {});

/// Fills in where and when the process runs.
void describe_machine(Manifest& manifest, pid_t process);

/// Empty if perf events can sample a child here; otherwise why not.
std::string check_perf_events();

}  // namespace culprit::record
