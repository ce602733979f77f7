#pragma once

// How this process's monotonic clock relates to other clocks.

#include <cstdint>

#include "base/units.hpp"

namespace culprit::record {

/// The same for all processes under one running kernel, or 0 if unknown.
std::uint64_t boot_identity();
std::uint64_t time_namespace();

/// How far a time namespace puts it ahead of the kernel's own, which perf events use.
Ns namespace_lead();
/// How far the real-time clock is ahead of it.
Ns realtime_lead();

/// Whether the kernel trusts the processor's counter to be steady, and equal on all cores.
bool has_steady_ticks();

}  // namespace culprit::record
