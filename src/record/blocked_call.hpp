#pragma once

// What /proc says of a thread that is blocked. Reading it stops nothing and wakes nothing, and needs no perf events.

#include <sys/types.h>

#include <array>
#include <optional>

#include "base/files.hpp"
#include "base/units.hpp"
#include "wire/sealed.hpp"

namespace culprit::record {

struct BlockedCall {
  static constexpr long page_fault = -1;

  long number = page_fault;
  std::array<std::uint64_t, 6> arguments{};
  std::uint64_t stack = 0;
  std::uint64_t address = 0;
  bool operator==(const BlockedCall&) const = default;

  /// Whether its first argument is one.
  [[nodiscard]] bool takes_descriptor() const;
  /// Whether it waits in the way that the usual lock of one futex does.
  [[nodiscard]] bool waits_as_lock() const;
  /// As far as the call alone says.
  [[nodiscard]] wire::Blocking blocking() const;
};

/// The scheduler's totals for a thread. They are exact while it is blocked, and otherwise up to a tick old.
struct SchedulerTimes {
  Ns cpu = 0;
  Ns delay = 0;   ///< Runnable, but with no core.
  long runs = 0;  ///< How often it was given a core.
};

/// A thread's files, kept open so that each reading is one system call.
class ThreadFiles {
 public:
  ThreadFiles(pid_t process, pid_t thread);

  /// Nothing once it has ended.
  [[nodiscard]] std::optional<SchedulerTimes> times() const;
  /// Nothing if it is running, or may not be read.
  [[nodiscard]] std::optional<BlockedCall> call() const;

 private:
  Descriptor times_, call_;
};

/// What a descriptor of the thread refers to, as a row of a recording.
wire::ObjectRow file_at(pid_t thread, std::uint64_t descriptor);
wire::ObjectRow file_named(const std::string& name);

}  // namespace culprit::record
