#pragma once

// The only use of ptrace. A program is traced only while it is stopped, and every step leaves it able to run on, since
// Culprit may be killed after any of them.

#include <sys/user.h>

#include <array>
#include <functional>
#include <map>

#include "base/units.hpp"
#include "live/process.hpp"
#include "wire/x86_64.hpp"

namespace culprit::live {

/// Ends a stop whose work cannot be done just now. The program runs for a moment, and the work starts again.
struct TryAgain : std::exception {};

/// Whether a stop makes this system call fail with EINTR, where others are resumed by the kernel.
bool fails_when_stopped(long call);
/// As a call's result, it makes the kernel repeat the call unless a signal handler runs.
inline constexpr long repeat_unless_handled = -514;

/// Whether a thread is blocked in a transfer that a stop would cut short, such as a large write to a full pipe. The
/// call would return a short count, which many programs do not expect.
bool is_in_long_transfer(const Process& process);
/// Waits until none is. Throws an Error after some seconds.
void await_safe_stop(const Process& process);

class Stop {
 public:
  struct Thread {
    pid_t id = 0;
    int signal = 0;  ///< That it was about to receive.
    user_regs_struct registers{};

    [[nodiscard]] wire::Registers general() const;
  };

  /// Stops every thread, or only `one`, does the work, and lets them go. Returns how long they stood still.
  /// Throws an Error if ptrace is refused or a thread does not stop.
  static Ns during(const Process& process, const std::function<void(Stop&)>& work, pid_t one = 0);

  [[nodiscard]] const std::vector<Thread>& threads() const { return threads_; }

  /// Threads that would go on at a key go on at its value instead. So do those that a signal interrupted there.
  void move(const std::map<std::uint64_t, std::uint64_t>& places);

  /// Has a thread make a system call. `spare` is unused code space of `spare_bytes`.
  /// Throws Unsafe if that might kill the program.
  long call(std::uint64_t spare, long number, const std::array<std::uint64_t, 6>& arguments);
  static constexpr std::uint64_t spare_bytes = 112;

  ~Stop();
  Stop(const Stop&) = delete;
  Stop& operator=(const Stop&) = delete;

 private:
  explicit Stop(const Process& process) : process_(process) {}
  void halt(pid_t one);
  bool seize(pid_t id);
  /// The stop's code, or nothing if the thread has ended.
  std::optional<int> await(pid_t id);
  void mend_call(Thread& thread);

  const Process& process_;
  std::vector<Thread> threads_;
};

}  // namespace culprit::live
