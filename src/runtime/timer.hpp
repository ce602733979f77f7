#pragma once

// The sampler for machines that refuse perf events, and for processes that those do not reach: a CPU-time timer for
// each thread. In any other process, each function does nothing.

#include <ucontext.h>

#include <csignal>

#include "runtime/thread.hpp"

namespace culprit::runtime {

void install_timer_handler();
void start_timer(Thread& thread);
void stop_timer(Thread& thread);

/// The calling thread gets no more ticks. Safe in a signal handler.
void silence_timer();

/// Whether one of these timers sent the signal.
bool is_tick(const siginfo_t& info);
void on_tick(const siginfo_t& info, const ucontext_t& context);

}  // namespace culprit::runtime
