#pragma once

// Being one of many launchers, which mpirun or srun has started for a job's ranks.

#include <optional>
#include <string_view>

namespace culprit::record {

/// This process's rank, if its environment says that it is one of several.
std::optional<int> own_rank();

/// Whether a program of this name only starts and watches ranks.
bool is_job_launcher(std::string_view program);

}  // namespace culprit::record
