#pragma once

#include <cstdint>
#include <map>

#include "wire/sealed.hpp"

namespace culprit::record {

/// Reads the scheduler's totals for the program's threads, and their names. It is done from outside because the runtime
/// may hold no descriptor, and it also covers threads that the runtime is not in.
class SchedulerPoll {
 public:
  /// Follows the threads that start and end in these rows.
  void follow(const std::vector<wire::LifeRow>& lives);

  /// Reads up to `most` threads, taking turns between calls.
  void read(std::size_t most, wire::Rows& rows);

  /// The processes that had a thread at the last reading.
  [[nodiscard]] std::size_t process_count() const;

 private:
  struct Followed {
    std::uint32_t process;
    std::int64_t cpu_ns = -1;
    unsigned readings = 0;
  };
  std::map<std::uint32_t, Followed> threads_;
  std::uint32_t last_ = 0;
};

}  // namespace culprit::record
