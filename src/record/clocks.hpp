#pragma once

// This process's clocks, and how its monotonic one relates to the others.

#include <cstdint>
#include <ctime>

#include "base/units.hpp"

namespace culprit::record {

constexpr timespec to_timespec(Ns time) { return {time / second, time % second}; }
Ns read_clock(clockid_t clock);
/// A signal does not shorten it.
void pause_for(Ns time);

/// The same for all processes under one running kernel, or 0 if unknown.
std::uint64_t boot_identity();
std::uint64_t time_namespace();

/// How far a time namespace puts the monotonic clock ahead of the kernel's own, which perf events use.
Ns namespace_lead();
/// How far the real-time clock is ahead of it.
Ns realtime_lead();

/// Whether the kernel trusts the processor's counter to be steady, and equal on all cores.
bool has_steady_ticks();

}  // namespace culprit::record
