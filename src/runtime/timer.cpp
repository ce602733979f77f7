#include "runtime/timer.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "runtime/chunks.hpp"
#include "runtime/delay.hpp"
#include "runtime/next.hpp"
#include "runtime/process.hpp"
#include "runtime/stacks.hpp"

namespace culprit::runtime {
namespace {

/// Ignored by default, so a tick does no harm after an exec or after the program resets its handlers.
constexpr int tick_signal = SIGURG;
constexpr int tick_mark = 0x43554C50;
constexpr std::size_t signal_stack_bytes = 256U << 10U;

constinit bool installed = false;
constinit struct sigaction programs_action{};

std::int64_t period_ns() { return 1'000'000'000 / runtime.arena->plan.slow_hz; }

/// The page faults that a tick stands for. They wait for a tick that falls in the kernel, or the code that runs next
/// would get them. Until one has fallen in a fault, it is not known that this machine shows them.
std::int64_t faults_at(Thread& thread, const ucontext_t& context) {
  thread.has_ticked_in_fault |= follows_fault(context);
  if (thread.has_ticked_in_fault && !follows_fault(context) && !follows_system_call(context)) return 0;
  rusage usage{};
  raw_syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
  return usage.ru_minflt - std::exchange(thread.faults_sampled, usage.ru_minflt);
}

/// Only copies: unwinding here would deadlock against the loader. The sample has a chunk of its own, since the signal
/// may have interrupted an append.
void take_sample(Thread& thread, int overruns, const ucontext_t& context) {
  wire::Chunk* chunk = open_chunk(thread.id);
  if (chunk == nullptr) return;
  const wire::SampleRecord sample{now(), period_ns() * (1 + overruns), faults_at(thread, context),
                                  registers_of(context)};
  const std::uint64_t stack = sample.registers[wire::stack_pointer];
  const std::size_t most = std::min<std::size_t>(runtime.arena->plan.stack_bytes, wire::Chunk::capacity - 512);
  commit(*chunk, 0, wire::SampleRecord::kind, &sample, sizeof sample, reinterpret_cast<const void*>(stack),
         readable_stack(thread, stack, most));
  chunk->state.store(wire::ChunkState::closed, std::memory_order_release);
}

bool program_handles_signal() { return programs_action.sa_handler != SIG_DFL && programs_action.sa_handler != SIG_IGN; }

void on_signal(int number, siginfo_t* info, void* context) {
  if (info->si_code != SI_TIMER || info->si_value.sival_int != tick_mark) {
    if (!program_handles_signal()) return;
    const struct sigaction action = programs_action;
    if ((action.sa_flags & SA_RESETHAND) != 0) programs_action.sa_handler = SIG_DFL;
    if ((action.sa_flags & SA_SIGINFO) != 0) {
      action.sa_sigaction(number, info, context);
    } else {
      action.sa_handler(number);
    }
    return;
  }
  Thread* thread = this_thread;
  if (thread == nullptr || !thread->has_timer) return;
  if (phase() == wire::Phase::recording) take_sample(*thread, info->si_overrun, *static_cast<ucontext_t*>(context));
  if (runtime.delays && delay_at(registers_of(*static_cast<ucontext_t*>(context))[wire::program_counter], false)) {
    // The spin must not count towards the next tick, which would then fall on the same instruction.
    const itimerspec ticks{{0, period_ns()}, {0, period_ns() / 2}};
    raw_syscall(SYS_timer_settime, thread->timer, 0, &ticks, 0);
  }
  if (phase() == wire::Phase::stopped) {
    const itimerspec never{};
    raw_syscall(SYS_timer_settime, thread->timer, 0, &never, 0);
  }
}

/// A signal's frame takes kilobytes, which a small stack may not have.
void use_signal_stack(Thread& thread) {
  stack_t stack{};
  if (raw_syscall(SYS_sigaltstack, 0, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
  const long mapped = raw_syscall(SYS_mmap, 0, signal_stack_bytes, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped < 0) return;
  thread.signal_stack = reinterpret_cast<void*>(mapped);
  stack = {thread.signal_stack, 0, signal_stack_bytes};
  raw_syscall(SYS_sigaltstack, &stack, 0);
}

/// Pools often block every signal, which would leave them unsampled.
const sigset_t* sparing_ticks(int how, const sigset_t* set, sigset_t& copy) {
  if (!installed || set == nullptr || how == SIG_UNBLOCK || program_handles_signal()) return set;
  if (sigismember(set, tick_signal) != 1 || sigismember(set, SIGXCPU) != 1) return set;
  copy = *set;
  sigdelset(&copy, tick_signal);
  return &copy;
}

}  // namespace

CULPRIT_WRAP(int, sigaction, int number, const struct sigaction* action, struct sigaction* old) {
  if (number != tick_signal || !installed || !in_own_process()) return CULPRIT_REAL(sigaction)(number, action, old);
  const struct sigaction before = programs_action;
  if (action != nullptr) {
    programs_action = *action;
    struct sigaction ours = *action;
    ours.sa_sigaction = on_signal;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK | (program_handles_signal() ? action->sa_flags & SA_RESTART : SA_RESTART);
    CULPRIT_REAL(sigaction)(number, &ours, nullptr);
  }
  if (old != nullptr) *old = before;
  return 0;
}

CULPRIT_WRAP(sighandler_t, signal, int number, sighandler_t handler) {
  if (number != tick_signal || !installed) return CULPRIT_REAL(signal)(number, handler);
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  struct sigaction old{};
  return wrap_sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

CULPRIT_WRAP(int, pthread_sigmask, int how, const sigset_t* set, sigset_t* old) {
  sigset_t copy;
  return CULPRIT_REAL(pthread_sigmask)(how, sparing_ticks(how, set, copy), old);
}

CULPRIT_WRAP(int, sigprocmask, int how, const sigset_t* set, sigset_t* old) {
  sigset_t copy;
  return CULPRIT_REAL(sigprocmask)(how, sparing_ticks(how, set, copy), old);
}

void install_timer_handler() {
  if (runtime.arena->plan.sampler != wire::Sampler::timer) return;
  struct sigaction inherited{};
  CULPRIT_REAL(sigaction)(tick_signal, nullptr, &inherited);
  installed = true;
  wrap_sigaction(tick_signal, &inherited, nullptr);
}

void start_timer(Thread& thread) {
  if (!installed) return;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = tick_signal;
  event.sigev_value.sival_int = tick_mark;
  event._sigev_un._tid = static_cast<pid_t>(thread.id);
  if (raw_syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &thread.timer) != 0) return;
  thread.has_timer = true;
  use_signal_stack(thread);
  // The first tick comes at an arbitrary point of the period, so that short threads are sampled in proportion.
  const itimerspec ticks{{0, period_ns()}, {0, 1 + now() % 1009 * period_ns() / 1009}};
  raw_syscall(SYS_timer_settime, thread.timer, 0, &ticks, 0);
}

void stop_timer(Thread& thread) {
  if (!thread.has_timer) return;
  thread.has_timer = false;
  raw_syscall(SYS_timer_delete, thread.timer);
  if (thread.signal_stack == nullptr) return;
  stack_t stack{};
  raw_syscall(SYS_sigaltstack, 0, &stack);
  const stack_t none{nullptr, SS_DISABLE, 0};
  if (stack.ss_sp != thread.signal_stack || raw_syscall(SYS_sigaltstack, &none, 0) == 0) {
    raw_syscall(SYS_munmap, thread.signal_stack, signal_stack_bytes);
  }
}

}  // namespace culprit::runtime
