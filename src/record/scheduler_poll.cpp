#include "record/scheduler_poll.hpp"

#include <fmt/format.h>

#include <set>
#include <sstream>

#include <bit>
#include "record/machine.hpp"
#include "record/proc.hpp"

namespace culprit::record {

void SchedulerPoll::follow(const std::vector<wire::LifeRow>& lives) {
  for (const wire::LifeRow& life : lives) {
    if (life.event == wire::Life::thread_start || life.event == wire::Life::seen)
      threads_[life.thread] = {life.process};
  }
  for (const wire::LifeRow& life : lives) {
    if (life.event == wire::Life::thread_end || life.event == wire::Life::gone ||
        life.event == wire::Life::process_end) {
      threads_.erase(life.thread);
    }
  }
}

void SchedulerPoll::read(std::size_t most, wire::Rows& rows) {
  for (std::size_t left = std::min(most, threads_.size()); left > 0; --left) {
    auto next = threads_.upper_bound(last_);
    if (next == threads_.end()) next = threads_.begin();
    last_ = next->first;
    wire::SchedulerRow row{monotonic_now(), next->second.process, last_};
    const auto text = read_file(fmt::format("/proc/{}/task/{}/schedstat", row.process, row.thread));
    if (!text || !(std::istringstream(*text) >> row.cpu_ns >> row.delay_ns)) {
      threads_.erase(next);
      continue;
    }
    if (std::exchange(next->second.cpu_ns, row.cpu_ns) == row.cpu_ns) continue;
    const std::vector<int> cores = allowed_cores(static_cast<pid_t>(row.thread));
    row.cores = cores.size();
    row.first_core = cores.empty() ? 0 : cores.front();
    rows.scheduler.push_back(row);
    // Most threads are named as they start.
    if (std::has_single_bit(++next->second.readings))
      std::ranges::move(names_of(static_cast<pid_t>(row.process), static_cast<pid_t>(row.thread)),
                        std::back_inserter(rows.names));
  }
}

std::size_t SchedulerPoll::process_count() const {
  std::set<std::uint32_t> processes;
  for (const auto& [thread, followed] : threads_) {
    if (!has_ended(static_cast<pid_t>(thread))) processes.insert(followed.process);
  }
  return processes.size();
}

}  // namespace culprit::record
