#pragma once

#include <cstdint>

#include "base/units.hpp"

namespace culprit::record {

/// What taking one perf sample costs the thread.
inline constexpr Ns sample_price = 25 * microsecond;

/// What sampling by perf events at this rate adds to each context switch on this machine.
///
/// The kernel starts a timer when a sampled thread gets a core, and cancels it when the thread leaves. If that timer is
/// the next to expire, both reprogram the hardware, which in a virtual machine takes microseconds. The first call
/// measures that, in about a millisecond.
Ns switch_price(std::uint32_t samples_per_s);

}  // namespace culprit::record
