#pragma once

// The sampler for machines that refuse perf events: a CPU-time timer for each thread. Each function does nothing
// unless the plan asks for that sampler.

#include "runtime/thread.hpp"

namespace culprit::runtime {

void install_timer_handler();
void start_timer(Thread& thread);
void stop_timer(Thread& thread);

}  // namespace culprit::runtime
