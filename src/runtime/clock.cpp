#include "runtime/clock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <limits>

namespace culprit::runtime {
namespace {

/// A reading of the clock that took more ticks than this was interrupted.
constexpr std::uint64_t longest_reading = 1000;
constexpr std::uint64_t ticks_between_readings = 1U << 17U;
constexpr std::int64_t shortest_calibration_ns = 1'000'000;

struct Reading {
  std::uint64_t at;
  std::int64_t time_ns;
  bool is_sharp;
};

constinit Reading first{};

Reading read_both() {
  const std::uint64_t before = ticks();
  const std::int64_t time_ns = now();
  const std::uint64_t took = ticks() - before;
  return {before + took / 2, time_ns, took < longest_reading};
}

/// A time namespace moves the monotonic clock and leaves the real-time clock alone.
std::int64_t lead_over_launcher() {
  struct stat own{};
  if (raw_syscall(SYS_newfstatat, AT_FDCWD, wire::time_namespace_file, &own, 0) == 0 &&
      own.st_ino == runtime.arena->time_namespace) {
    return 0;
  }
  std::int64_t shortest = std::numeric_limits<std::int64_t>::max();
  std::int64_t lead = 0;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const std::int64_t before = read_clock(CLOCK_MONOTONIC);
    const std::int64_t real = read_clock(CLOCK_REALTIME);
    const std::int64_t took = read_clock(CLOCK_MONOTONIC) - before;
    if (took < shortest) lead = before + took / 2 - (real - runtime.arena->realtime_lead_ns);
    shortest = std::min(shortest, took);
  }
  return lead;
}

}  // namespace

void align_clock() {
  runtime.clock_lead_ns = lead_over_launcher();
  first = {};
  for (int attempt = 0; attempt < 5 && !first.is_sharp && runtime.arena->has_steady_ticks; ++attempt)
    first = read_both();
}

std::int64_t reset_clock(QuickClock& clock) {
  if (!first.is_sharp) return now();
  const Reading reading = read_both();
  const std::int64_t elapsed_ns = reading.time_ns - first.time_ns;
  clock.valid_for = 0;
  if (reading.is_sharp && elapsed_ns > shortest_calibration_ns && reading.at > first.at) {
    const double each = static_cast<double>(elapsed_ns) / static_cast<double>(reading.at - first.at);
    clock = {reading.at, ticks_between_readings, static_cast<std::uint64_t>(each * 0x1p32), reading.time_ns,
             clock.latest_ns};
  }
  return reading.time_ns;
}

}  // namespace culprit::runtime
