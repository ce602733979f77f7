#pragma once

// The sampler for machines that refuse perf events, and for processes that those do not reach: a CPU-time timer for
// each thread. Beside perf events, which leave out the kernel, each thread's timer is a scout: it ticks seldom and
// records nothing, until the thread turns out to spend its time in system calls that are not wrapped.

#include <ucontext.h>

#include <csignal>

#include "runtime/thread.hpp"

namespace culprit::runtime {

void install_timer_handler();

/// Whether this process has no perf events to sample it.
bool samples_by_timer();

/// For a process that has come to need it. Each thread with a scout follows at its next tick.
void switch_to_timer();

void start_timer(Thread& thread);
void stop_timer(Thread& thread);

/// Lets a scout sample, once the thread's readings show time in the kernel that nothing explains.
void watch_kernel_time(Thread& thread, const wire::UsageRecord& usage);

/// The calling thread gets no more ticks. Safe in a signal handler.
void silence_timer();

/// Whether one of these timers sent the signal.
bool is_tick(const siginfo_t& info);
void on_tick(const siginfo_t& info, const ucontext_t& context);

}  // namespace culprit::runtime
