#pragma once

// What this machine gives a run.

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/units.hpp"

namespace culprit::record {

std::string host_name();

/// The cores that a thread may use; 0 is the caller. Empty if it is gone.
std::vector<int> allowed_cores(pid_t thread);

struct Quota {
  double cores;
  Ns throttled_ns;  ///< So far, summed over cores.
};

/// The tightest CPU limit among the control groups in `membership`, which is the text of /proc/PID/cgroup.
std::optional<Quota> find_quota(std::string_view membership, const Path& root = "/sys/fs/cgroup");
std::optional<Quota> quota_of(pid_t process);

/// The time to fault a page in and give it back. Takes a few milliseconds.
Ns measure_fault_cost();

/// What measuring costs on a host. A recording with more than the limits is taken to be damaged.
struct Prices {
  static constexpr Ns dearest_start = second;
  static constexpr std::int64_t most_faults = 1 << 20;

  Ns clock_ns = 0;                ///< Reading the clock.
  Ns usage_ns = 0;                ///< Reading a thread's CPU time and counts.
  Ns switch_ns = 0;               ///< What the sampler added to a context switch, on average.
  Ns start_ns = 0;                ///< Loading the runtime into a program,
  std::int64_t start_faults = 0;  ///< and the page faults in that.
};
/// The first two. Takes about a tenth of a millisecond.
Prices measure_reading_prices();

/// For how long the caller's cores have been idle since the system started, in all. Nothing if the kernel does not say.
std::optional<Ns> idle_time_of_cores();

/// How much lower the slowest of the caller's cores can clock than the fastest, as a share. 0 if the kernel does not
/// say.
double core_speed_spread();

/// Lets this process have as many descriptors as it may. Perf events take some for each core.
void raise_file_limit();

/// The preloaded library of this installation.
Path runtime_library();

}  // namespace culprit::record
