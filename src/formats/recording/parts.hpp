#pragma once

// A recording as rows. Where each rank had a launcher of its own, their parts are put together here.

#include <unordered_map>

#include "formats/clock_fit.hpp"
#include "formats/recording/survey.hpp"
#include "record/manifest.hpp"
#include "trace/trace.hpp"
#include "wire/sealed.hpp"

namespace culprit::formats {

struct Run {
  record::Manifest manifest;
  wire::Rows rows;
  std::vector<wire::MessageRow> messages;  ///< From the rows' bursts.
  std::vector<diagnosis::Warning> warnings;
  std::uint64_t bytes = 0;
  Ns end_ns = 0;
  Ns detail_end_ns = 0;
  bool is_whole = true;
  std::uint64_t lost_records = 0;
  Coverage chosen;  ///< The survey's windows, on this run's clock.
  trace::Rests rests;
  std::optional<std::int64_t> sends;  ///< In the whole run, if they were counted.

  std::size_t parts = 1;
  std::vector<trace::Host> hosts;
  std::unordered_map<std::uint32_t, std::size_t> hosts_by_process;
  std::vector<std::pair<Ns, Ns>> spans;  ///< For each host, from its first launcher's start to its last one's end.

  [[nodiscard]] std::size_t host_of(std::uint32_t process) const {
    const auto found = hosts_by_process.find(process);
    return found != hosts_by_process.end() ? found->second : 0;
  }
};

/// What one launcher wrote, in the windows that the survey has chosen. What is damaged or missing gives fewer rows and
/// a warning.
Run read_part(const Path& folder, record::Manifest manifest, const Survey& survey, Coverage windows);

/// The folders of the ranks' parts in order of rank, or none if this is one launcher's recording.
std::vector<Path> list_parts(const Path& folder);

/// Numbers are made unique, and times are brought together by the time of day.
Run join_parts(const std::vector<Path>& folders, bool wants_all);

void correct_clocks(Run& run, const std::vector<ClockCorrection>& corrections);

}  // namespace culprit::formats
