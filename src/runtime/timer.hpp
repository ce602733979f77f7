#pragma once

// The sampler for machines that refuse perf events, and for processes that those do not reach: a CPU-time timer for
// each thread. Beside perf events, which leave out the kernel, a thread that needs it gets a timer for that alone.

#include <ucontext.h>

#include <csignal>

#include "runtime/thread.hpp"

namespace culprit::runtime {

void install_timer_handler();

/// Whether this process has no perf events to sample it.
bool samples_by_timer();

void start_timer(Thread& thread);
void stop_timer(Thread& thread);

/// Starts a timer beside perf events, once the thread's readings show time in the kernel that nothing explains.
void watch_kernel_time(Thread& thread, const wire::UsageRecord& usage);

/// For a wrapper that only passes its call on, in a thread that may never make one that is recorded.
void watch_kernel_time();

/// The calling thread gets no more ticks. Safe in a signal handler.
void silence_timer();

/// Whether one of these timers sent the signal.
bool is_tick(const siginfo_t& info);
void on_tick(const siginfo_t& info, const ucontext_t& context);

}  // namespace culprit::runtime
