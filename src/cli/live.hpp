#pragma once

#include "cli/common.hpp"
#include "steering/monitor.hpp"

namespace culprit::cli {

/// What `watch` and `steer` both take. `name` is the command's.
steering::Watching watching_from(const Arguments& arguments, const char* name);

/// The status of a program that Culprit started. For any other it is 0, unless that has died.
int status_after(const diagnosis::Watched& watched, const Arguments& arguments);

}  // namespace culprit::cli
