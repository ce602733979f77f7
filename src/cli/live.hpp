#pragma once

#include "cli/common.hpp"
#include "solver/online/monitor.hpp"

namespace culprit::cli {

/// What `watch` and `steer` both take. `name` is the command's.
solver::Watching watching_from(const Arguments& arguments, const char* name);

}  // namespace culprit::cli
