#pragma once

namespace culprit::runtime {

/// Whether the launcher's perf events sample the calling process. They pass only to the launcher's descendants, so
/// they miss what a daemon such as slurmd starts with our environment.
bool is_covered_by_perf();

}  // namespace culprit::runtime
