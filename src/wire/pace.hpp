#pragma once

// How the launcher holds the runtime to the budget while the program runs. record/governor.hpp decides, and the
// runtime's threads read it. They change it only when the launcher has fallen behind.

#include <array>
#include <atomic>
#include <cstdint>

namespace culprit::wire {

/// After a window, a thread still records this many MPI calls. They hold the other ends of the calls that were under
/// way, however late they come.
inline constexpr std::uint32_t calls_after_window = 8;

/// Time is cut into periods, and MPI calls are recorded singly only in a window at the start of each. The window is the
/// period halved some number of times. A change is announced for a period to come, so that all threads agree.
struct Cadence {
  /// A shorter window would be mostly edges.
  static constexpr std::uint16_t most_halvings = 5;
  /// A change must reach every thread before its period begins.
  static constexpr std::int64_t notice_ns = 2'000'000;

  std::uint32_t from_period = 0;
  std::uint16_t halvings_before = 0;
  std::uint16_t halvings = 0;

  [[nodiscard]] unsigned halvings_in(std::int64_t period) const {
    return period >= from_period ? halvings : halvings_before;
  }
};

struct alignas(64) Pace {
  /// A call that is recorded singly costs its site's budget twice as much for each of these.
  std::atomic<std::uint32_t> thrift;
  /// Programs that have always been brief may be started without the runtime.
  std::atomic<bool> spares_brief_programs;
  alignas(8) std::atomic<Cadence> cadence;
  std::int64_t origin_ns;  ///< Of period 0.
  std::int64_t period_ns;

  /// Announces a change for the next period that all threads can still hear of. It does nothing if another change is
  /// pending, or has been made since the cadence was `seen`.
  void change_cadence(Cadence seen, std::uint16_t halvings, std::int64_t now_ns) {
    if (now_ns < origin_ns + seen.from_period * period_ns) return;
    const auto next = static_cast<std::uint32_t>((now_ns + Cadence::notice_ns - origin_ns) / period_ns + 1);
    cadence.compare_exchange_strong(seen, {next, seen.halvings, halvings});
  }
};

/// What the runtime tells the launcher, and later processes, about starting.
struct alignas(64) Starts {
  /// Of the runtime's set-up in each program, in all.
  std::atomic<std::int64_t> count, cpu_ns, faults;

  struct Program {
    std::atomic<std::uint32_t> name;       ///< A hash, or 0 if the entry is free.
    std::atomic<std::int32_t> brief_runs;  ///< In a row. Negative once one was not brief.
  };
  std::array<Program, 64> programs;
};

}  // namespace culprit::wire
