#pragma once

// Being one of many launchers, which mpirun or srun has started for a job's ranks.

#include <functional>
#include <optional>
#include <string_view>

namespace culprit::record {

struct PlaceInJob {
  int rank = -1;  ///< Unless a launcher started the process.
  int ranks = 0;  ///< Unless the launcher says.
};

/// `number_in` reads a variable of the process's environment.
PlaceInJob place_in_job(const std::function<std::optional<int>(const char*)>& number_in);

/// This process's rank, if its environment says that it is one of several.
std::optional<int> own_rank();

/// How many of the job's ranks are on this host. Where its launcher does not say, all of them may be.
int ranks_on_host();

/// Whether a program of this name only starts and watches ranks.
bool is_job_launcher(std::string_view program);

}  // namespace culprit::record
