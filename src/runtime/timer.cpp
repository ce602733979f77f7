#include "runtime/timer.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "runtime/chunks.hpp"
#include "runtime/coverage.hpp"
#include "runtime/delay.hpp"
#include "runtime/process.hpp"
#include "runtime/signals.hpp"
#include "runtime/stacks.hpp"

namespace culprit::runtime {
namespace {

constexpr int tick_mark = 0x43554C50;
constexpr std::size_t signal_stack_bytes = 256U << 10U;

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

}  // namespace

bool is_tick(const siginfo_t& info) { return info.si_code == SI_TIMER && info.si_value.sival_int == tick_mark; }

void on_tick(const siginfo_t& info, const ucontext_t& context) {
  Thread* thread = this_thread;
  if (thread == nullptr || !thread->has_timer) return;
  if (phase() == wire::Phase::recording && !runtime.arena->is_running_out())
    take_sample(*thread, info.si_overrun, context);
  if (runtime.delays && delay_at(registers_of(context)[wire::program_counter], false)) {
    // The spin must not count towards the next tick, which would then fall on the same instruction.
    const itimerspec ticks{{0, period_ns()}, {0, period_ns() / 2}};
    raw_syscall(SYS_timer_settime, thread->timer, 0, &ticks, 0);
  }
  if (phase() == wire::Phase::stopped) silence_timer();
}

void silence_timer() {
  const itimerspec never{};
  if (this_thread != nullptr && this_thread->has_timer)
    raw_syscall(SYS_timer_settime, this_thread->timer, 0, &never, 0);
}

void install_timer_handler() {
  const wire::Sampler sampler = runtime.arena->plan.sampler;
  if (sampler == wire::Sampler::timer || (sampler == wire::Sampler::perf && !is_covered_by_perf())) take_tick_signal();
}

void start_timer(Thread& thread) {
  if (!has_tick_signal()) return;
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
