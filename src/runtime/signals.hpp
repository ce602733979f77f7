#pragma once

// The timer sampler borrows a signal. The program must never see a tick, and must still get that signal from anyone
// else.

#include <csignal>

namespace culprit::runtime {

/// Ignored by default, so a tick does no harm after an exec.
inline constexpr int tick_signal = SIGURG;

/// Installs our handler. From then on the program's own action for the signal is only kept here.
void take_tick_signal();

/// Whether the program has inherited the signal neither ignored nor blocked.
bool is_tick_signal_unused();

/// Whether it has installed a handler of its own since we took the signal.
bool program_handles_tick_signal();

/// For a thread that libc has started, with every signal blocked.
void let_ticks_through();

/// Drops a tick that is waiting for the calling thread to unblock the signal. It leaves errno alone.
void discard_pending_tick();

}  // namespace culprit::runtime
