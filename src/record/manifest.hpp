#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/units.hpp"
#include "diagnosis/warning.hpp"
#include "record/machine.hpp"
#include "wire/plan.hpp"

namespace culprit::record {

enum class Ending : std::uint8_t {
  running,  ///< Still being written, or the launcher was killed.
  exited,
  signalled,
  window_over,
};

/// What a recording says about its run. It is written at the start and again at the end.
struct Manifest {
  std::vector<std::string> command;  ///< With its secrets masked, so not one to run.
  std::string host;
  std::int64_t started_unix_s = 0;
  std::uint64_t boot = 0;    ///< Equal for recordings that were made under one running kernel.
  Ns namespace_lead_ns = 0;  ///< Of the recording's clock over that kernel's.
  Ns realtime_lead_ns = 0;   ///< Of the real-time clock over the recording's.
  wire::Plan plan;
  bool is_attached = false;  ///< Its calls stand for samples of waiting threads.
  std::uint32_t process = 0;
  int cores = 1;           ///< That the launcher was allowed.
  int machine_cores = 1;   ///< That were online.
  double quota_cores = 0;  ///< A control group's CPU limit, or 0.

  Ns begin_ns = 0;
  Ns end_ns = 0;
  Ending ending = Ending::running;
  int exit_status = 0;

  std::uint64_t event_bytes = 0;
  Ns window_origin_ns = 0;          ///< Where window 0 begins, or would have.
  std::uint32_t window_stride = 1;  ///< Every this many windows, one is kept.
  Ns detail_until_ns = 0;           ///< If not 0, there are no events after this.
  std::uint64_t lost_records = 0;
  std::uint64_t lost_samples = 0;
  Ns throttled_ns = 0;
  Ns fault_cost_ns = 0;  ///< Of one page fault on that machine. Measured only if the run had many.
  Ns launcher_cpu_ns = 0;
  std::optional<Prices> prices;
  std::optional<Ns> idle_ns;  ///< Of the launcher's cores, in all.
  double speed_spread = 0;    ///< As core_speed_spread gives it.
  std::vector<diagnosis::Warning> warnings;
  std::vector<std::string> clients;  ///< The names of the processes that only make the load.
  std::string timed_function;        ///< Whose calls the requests are.
  std::string arena;                 ///< Its path on the launcher's host, until the recording is closed.

  // Known only to the launcher.
  bool was_interrupted = false;
  Ns delayed_ns = 0;
  std::int64_t delays = 0;

  /// Whether running it again could be what the user wants.
  [[nodiscard]] bool is_sound() const { return ending == Ending::exited && exit_status == 0 && !was_interrupted; }
};

/// False, with errno set, on failure.
bool write_manifest(const Path& folder, const Manifest& manifest);

/// Throws an Error if the folder is no recording, or one that this version cannot read.
Manifest read_manifest(const Path& folder);

}  // namespace culprit::record
