#pragma once

// The launcher's side of recording. record starts the program (child.hpp) with the runtime in it, and reads what that
// appends to the Arena (arena.hpp), beside perf's samples (perf_sampler.hpp). A Sealer (sealer.hpp) turns both into
// rows, which event_writer.hpp writes as compressed blocks. The Manifest (manifest.hpp) describes the run, and
// recover.hpp saves what a killed launcher left.

#include <functional>
#include <string>
#include <vector>

#include "record/child.hpp"
#include "record/manifest.hpp"
#include "wire/sealed.hpp"

namespace culprit::record {

struct Extras {
  Variables variables;
  /// Called every few milliseconds, with the program's process and the time since recording began. It may add rows.
  std::function<void(pid_t, Ns, wire::Rows&)> watch;
  wire::Delay delay;
  std::function<void(pid_t)> started;
  /// For the manifest.
  std::vector<std::string> clients;
  std::string timed_function;
  Path output;  ///< If given, standard output goes to this file, and standard error nowhere.
};

/// Runs the command once under the plan, and records it into `folder`, which must exist and be empty.
/// Throws an Error only if the program was not started. Trouble after that ends the recording and leaves a warning.
Manifest record(const std::vector<std::string>& command, const wire::Plan& plan, const Path& folder,
                const Extras& extras = {});

/// Runs the command with nothing measured but its time, and what `watch` measures.
Manifest time_alone(const std::vector<std::string>& command, const Extras& extras = {});

/// Fills in where and when the process runs.
void describe_machine(Manifest& manifest, pid_t process);

/// Empty if perf events can sample a child here; otherwise why not.
std::string check_perf_events();

}  // namespace culprit::record
