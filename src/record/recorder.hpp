#pragma once

#include <string>
#include <vector>

#include "record/manifest.hpp"

namespace culprit::record {

/// Runs the command once under the plan, and records it into `folder`, which must exist and be empty.
/// Throws an Error only if the program was not started. Trouble after that ends the recording and leaves a warning.
Manifest record(const std::vector<std::string>& command, const wire::Plan& plan, const Path& folder);

/// Empty if perf events can sample a child here; otherwise why not.
std::string check_perf_events();

}  // namespace culprit::record
