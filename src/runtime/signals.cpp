#include "runtime/signals.hpp"

#include <sys/syscall.h>

#include "runtime/binding/wrapper.hpp"
#include "runtime/files.hpp"
#include "runtime/process.hpp"
#include "runtime/timer.hpp"
#include "runtime/x86_64.hpp"

namespace culprit::runtime {
namespace {

/// The kernel's signal sets are one word.
constexpr std::uint64_t tick_bit = std::uint64_t{1} << (tick_signal - 1);

constinit std::atomic<bool> is_taken{false};
constinit struct sigaction programs_action{};
/// Whether some thread has had the signal blocked. Until then no tick can be pending.
constinit std::atomic<bool> was_blocked{false};

/// Hardly any program names SIGXCPU, so a set with it was meant to hold every signal.
bool blocks_everything(const sigset_t& set) { return sigismember(&set, SIGXCPU) == 1; }

/// Sends a signal that we have taken again, to the thread or the process that it was meant for.
void send_again(siginfo_t& info) {
  const long process = raw_syscall(SYS_getpid);
  if (info.si_code == SI_TKILL) {
    raw_syscall(SYS_rt_tgsigqueueinfo, process, raw_syscall(SYS_gettid), tick_signal, &info);
  } else if (raw_syscall(SYS_rt_sigqueueinfo, process, tick_signal, &info) != 0) {
    raw_syscall(SYS_kill, process, tick_signal);  // Only the first thread may keep the sender's identity.
  }
}

void on_signal(int number, siginfo_t* info, void* untyped_context) {
  auto& context = *static_cast<ucontext_t*>(untyped_context);
  if (is_tick(*info)) return on_tick(*info, context);
  if (program_handles_tick_signal()) {
    const struct sigaction action = programs_action;
    if ((action.sa_flags & SA_RESETHAND) != 0) programs_action.sa_handler = SIG_DFL;
    if ((action.sa_flags & SA_SIGINFO) != 0) return action.sa_sigaction(number, info, &context);
    return action.sa_handler(number);
  }
  if (!blocks_everything(context.uc_sigmask)) return;
  // The program had blocked this signal too, and may be about to take it with sigwait or a signalfd.
  sigaddset(&context.uc_sigmask, tick_signal);
  was_blocked = true;
  silence_timer();
  send_again(*info);
}

/// Pools often block every signal, which would leave them unsampled.
const sigset_t* sparing_ticks(int how, const sigset_t* set, sigset_t& copy) {
  if (!is_taken || set == nullptr || how == SIG_UNBLOCK || sigismember(set, tick_signal) != 1) return set;
  if (program_handles_tick_signal() || !blocks_everything(*set)) {
    was_blocked = true;
    return set;
  }
  copy = *set;
  sigdelset(&copy, tick_signal);
  return &copy;
}

bool is_blocked_here() {
  std::uint64_t mask = 0;
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, 0, &mask, sizeof mask);
  return (mask & tick_bit) != 0;
}

/// Keeps the program's action, and installs ours in its place.
void borrow(const struct sigaction& action);

/// A vfork child shares our memory but has signal actions of its own.
bool is_borrowed(int number) { return number == tick_signal && is_taken && in_own_process(); }

}  // namespace

CULPRIT_WRAP(int, sigaction, int number, const struct sigaction* action, struct sigaction* old) {
  if (!is_borrowed(number)) return CULPRIT_REAL(sigaction)(number, action, old);
  const struct sigaction before = programs_action;
  if (action != nullptr) borrow(*action);
  if (old != nullptr) *old = before;
  return 0;
}

CULPRIT_WRAP(int, __sigaction, int number, const struct sigaction* action, struct sigaction* old) {
  return is_borrowed(number) ? wrap_sigaction(number, action, old) : CULPRIT_REAL(__sigaction)(number, action, old);
}

namespace {

void borrow(const struct sigaction& action) {
  programs_action = action;
  struct sigaction ours = action;
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | (program_handles_tick_signal() ? action.sa_flags & SA_RESTART : SA_RESTART);
  CULPRIT_REAL(sigaction)(tick_signal, &ours, nullptr);
}

/// What each of the older functions does. Inside libc they reach sigaction without passing its wrapper.
sighandler_t set_handler(sighandler_t handler, unsigned flags) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  struct sigaction old{};
  wrap_sigaction(tick_signal, &action, &old);
  return old.sa_handler;
}

}  // namespace

#define WRAP_SIGNAL(name, flags)                                                                \
  CULPRIT_WRAP(sighandler_t, name, int number, sighandler_t handler) {                          \
    if (!is_borrowed(number) || handler == SIG_ERR) return CULPRIT_REAL(name)(number, handler); \
    return set_handler(handler, flags);                                                         \
  }

WRAP_SIGNAL(signal, SA_RESTART)
WRAP_SIGNAL(bsd_signal, SA_RESTART)
WRAP_SIGNAL(ssignal, SA_RESTART)
// In strict ISO C, signal() is this one.
WRAP_SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER)
WRAP_SIGNAL(sysv_signal, SA_RESETHAND | SA_NODEFER)

CULPRIT_WRAP(sighandler_t, sigset, int number, sighandler_t handler) {
  if (!is_borrowed(number) || handler == SIG_ERR) return CULPRIT_REAL(sigset)(number, handler);
  const bool was_held = is_blocked_here();
  const bool holds = handler == SIG_HOLD;
  const sighandler_t old = holds ? programs_action.sa_handler : set_handler(handler, 0);
  if (holds) was_blocked = true;
  raw_syscall(SYS_rt_sigprocmask, holds ? SIG_BLOCK : SIG_UNBLOCK, &tick_bit, 0, sizeof tick_bit);
  return was_held ? SIG_HOLD : old;
}

CULPRIT_WRAP(int, sigignore, int number) {
  if (!is_borrowed(number)) return CULPRIT_REAL(sigignore)(number);
  set_handler(SIG_IGN, 0);
  return 0;
}

CULPRIT_WRAP(int, pthread_sigmask, int how, const sigset_t* set, sigset_t* old) {
  sigset_t copy;
  return CULPRIT_REAL(pthread_sigmask)(how, sparing_ticks(how, set, copy), old);
}

CULPRIT_WRAP(int, sigprocmask, int how, const sigset_t* set, sigset_t* old) {
  sigset_t copy;
  return CULPRIT_REAL(sigprocmask)(how, sparing_ticks(how, set, copy), old);
}

CULPRIT_WRAP(int, sigpending, sigset_t* set) {
  discard_pending_tick();
  return CULPRIT_REAL(sigpending)(set);
}

// The program would read ticks from the descriptor, where nothing can hide them.
CULPRIT_WRAP(int, signalfd, int descriptor, const sigset_t* set, int flags) {
  const int result = CULPRIT_REAL(signalfd)(descriptor, set, flags);
  if (result >= 0 && runtime.arena != nullptr) note_event(result, wire::ObjectKind::signals);
  if (result >= 0 && is_taken && sigismember(set, tick_signal) == 1 && (was_blocked || !blocks_everything(*set))) {
    silence_timer();
    discard_pending_tick();
  }
  return result;
}

void take_tick_signal() {
  struct sigaction inherited{};
  CULPRIT_REAL(sigaction)(tick_signal, nullptr, &inherited);
  was_blocked = is_blocked_here();
  borrow(inherited);
  is_taken = true;
}

bool is_tick_signal_unused() {
  struct sigaction action{};
  CULPRIT_REAL(sigaction)(tick_signal, nullptr, &action);
  return action.sa_handler == SIG_DFL && !is_blocked_here();
}

bool program_handles_tick_signal() {
  return programs_action.sa_handler != SIG_DFL && programs_action.sa_handler != SIG_IGN;
}

void let_ticks_through() {
  sigset_t mask{};
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, 0, &mask, sizeof tick_bit);
  if (blocks_everything(mask) && !program_handles_tick_signal())
    raw_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &tick_bit, 0, sizeof tick_bit);
}

void discard_pending_tick() {
  if (!was_blocked.load(std::memory_order_relaxed)) return;
  siginfo_t info{};
  const timespec at_once{};
  if (raw_syscall(SYS_rt_sigtimedwait, &tick_bit, &info, &at_once, sizeof tick_bit) == tick_signal && !is_tick(info))
    send_again(info);
}

}  // namespace culprit::runtime
