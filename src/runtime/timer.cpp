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
#include "runtime/languages/managed.hpp"
#include "runtime/process.hpp"
#include "runtime/signals.hpp"
#include "runtime/stacks.hpp"

namespace culprit::runtime {
namespace {

constexpr int tick_mark = 0x43554C50;
constexpr std::size_t signal_stack_bytes = 256U << 10U;

/// System time is counted in scheduler ticks, so it is judged over several.
constexpr std::int64_t kernel_watch_ns = 40'000'000;
/// Less time in the kernel than one part in this many is not worth a timer.
constexpr std::int64_t time_over_kernel_time = 5;
/// No page fault takes longer, unless it reads a file.
constexpr std::int64_t dearest_fault_ns = 5000;
/// A scout ticks after this much CPU time. It is no round number, so that it keeps step with no loop.
constexpr std::int64_t scout_period_ns = 21'300'000;
/// After this many threads in a row have ended before a scout would tick, new ones get a timer only once they need it.
constexpr int most_brief_threads = 16;
/// Each timer counts against the user's limit on pending signals, which the program may need.
constexpr std::ptrdiff_t most_scouts = 512;

/// Otherwise perf events sample this process.
constinit std::atomic<bool> is_sampled_by_timer = false;
constinit bool has_scouts = false;
constinit std::atomic<int> brief_threads = 0;

std::int64_t period_ns() { return 1'000'000'000 / runtime.arena->plan.slow_hz; }

/// The page faults that a tick stands for. They wait for a tick that falls in the kernel, or the code that runs next
/// would get them. Until one has fallen in a fault, it is not known that this machine shows them.
std::int64_t faults_at(Thread& thread, const ucontext_t& context) {
  thread.has_ticked_in_fault |= follows_fault(context);
  if (thread.has_ticked_in_fault && !follows_fault(context) && !wire::follows_system_call(registers_of(context)))
    return 0;
  rusage usage{};
  raw_syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
  return usage.ru_minflt - std::exchange(thread.faults_sampled, usage.ru_minflt);
}

/// Whether the tick has come on the way back from a system call that no wrapper times.
bool follows_unwrapped_call(const Thread& thread, const ucontext_t& context) {
  return (thread.chunk == nullptr || thread.chunk->pending.op == wire::Op::none) &&
         wire::follows_system_call(registers_of(context));
}

/// Only copies: unwinding here would deadlock against the loader. The sample has a chunk of its own, since the signal
/// may have interrupted an append.
void take_sample(Thread& thread, int overruns, const ucontext_t& context) {
  if (!is_sampled_by_timer && !follows_unwrapped_call(thread, context)) return;
  wire::Chunk* chunk = open_chunk(thread.id);
  if (chunk == nullptr) return;
  const wire::SampleRecord sample{now(), period_ns() * (1 + overruns),
                                  is_sampled_by_timer ? faults_at(thread, context) : wire::SampleRecord::beside_perf,
                                  registers_of(context)};
  const std::uint64_t stack = sample.registers[wire::stack_pointer];
  const std::uint32_t offset = languages::has_engine() ? languages::add_to_sample(thread, *chunk, context) : 0;
  const std::size_t most = std::min<std::size_t>(runtime.arena->plan.stack_bytes, wire::Chunk::capacity - offset - 512);
  commit(*chunk, offset, wire::SampleRecord::kind, &sample, sizeof sample, reinterpret_cast<const void*>(stack),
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

void set_period(const Thread& thread, std::int64_t first_ns, std::int64_t each_ns) {
  const itimerspec ticks{{0, each_ns}, {0, first_ns}};
  raw_syscall(SYS_timer_settime, thread.timer, 0, &ticks, 0);
}

/// The first tick comes at an arbitrary point of the period, so that short threads are sampled in proportion.
void start_sampling(Thread& thread) {
  thread.is_scout = false;
  set_period(thread, 1 + now() % 1009 * period_ns() / 1009, period_ns());
}

bool create_timer(Thread& thread) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = tick_signal;
  event.sigev_value.sival_int = tick_mark;
  event._sigev_un._tid = static_cast<pid_t>(thread.id);
  if (raw_syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &thread.timer) != 0) return false;
  thread.has_timer = true;
  use_signal_stack(thread);
  return true;
}

}  // namespace

bool is_tick(const siginfo_t& info) { return info.si_code == SI_TIMER && info.si_value.sival_int == tick_mark; }

void on_tick(const siginfo_t& info, const ucontext_t& context) {
  Thread* thread = this_thread;
  if (thread == nullptr || !thread->has_timer) return;
  if (phase() == wire::Phase::stopped) return silence_timer();
  if (thread->is_scout && is_sampled_by_timer) start_sampling(*thread);
  if (thread->is_scout) {
    if (!thread->busy && follows_unwrapped_call(*thread, context)) watch_kernel_time(*thread, read_usage());
    return;
  }
  if (phase() == wire::Phase::recording && !runtime.arena->is_running_out())
    take_sample(*thread, info.si_overrun, context);
  // The spin must not count towards the next tick, which would then fall on the same instruction.
  if (runtime.delays && delay_at(registers_of(context)[wire::program_counter], false))
    set_period(*thread, period_ns() / 2, period_ns());
}

void silence_timer() {
  if (this_thread == nullptr || !this_thread->has_timer) return;
  this_thread->is_scout = false;
  set_period(*this_thread, 0, 0);
}

bool samples_by_timer() { return is_sampled_by_timer; }

void install_timer_handler() {
  const wire::Sampler sampler = runtime.arena->plan.sampler;
  is_sampled_by_timer = sampler == wire::Sampler::timer ||
                        (sampler == wire::Sampler::perf && (languages::has_engine() || !is_covered_by_perf()));
  has_scouts = !is_sampled_by_timer && runtime.arena->may_time_kernel && runtime.arena->plan.families != 0 &&
               is_tick_signal_unused();
  if (is_sampled_by_timer || has_scouts) take_tick_signal();
}

void switch_to_timer() {
  if (runtime.families == 0 || runtime.arena->plan.sampler != wire::Sampler::perf || is_sampled_by_timer) return;
  if (!has_scouts) take_tick_signal();
  is_sampled_by_timer = true;
  Thread* thread = this_thread;
  if (thread != nullptr && (thread->has_timer || create_timer(*thread))) start_sampling(*thread);
}

void start_timer(Thread& thread) {
  const bool scouts = !is_sampled_by_timer && has_scouts && &thread - runtime.process->slots() < most_scouts &&
                      brief_threads < most_brief_threads && !program_handles_tick_signal();
  if (!is_sampled_by_timer && !scouts) return;
  if (thread.ticket == 0 && thread.id != runtime.process->id) let_ticks_through();
  if (!create_timer(thread)) return;
  thread.is_scout = scouts;
  if (scouts) return set_period(thread, scout_period_ns, scout_period_ns);
  start_sampling(thread);
}

void watch_kernel_time(Thread& thread, const wire::UsageRecord& usage) {
  const KernelWatch before = thread.kernel;
  const std::int64_t time_ns = usage.time_ns - before.from_ns;
  if (time_ns < kernel_watch_ns) return;
  thread.kernel = {usage.time_ns, usage.system_ns, usage.faults, 0};
  const std::int64_t unexplained_ns =
      usage.system_ns - before.system_ns - before.in_calls_ns - (usage.faults - before.faults) * dearest_fault_ns;
  if (before.from_ns == 0 || unexplained_ns * time_over_kernel_time <= time_ns || !has_scouts) return;
  if (thread.has_timer ? thread.is_scout : !program_handles_tick_signal() && create_timer(thread))
    start_sampling(thread);
}

void stop_timer(Thread& thread) {
  const bool was_brief = has_scouts && read_clock(CLOCK_THREAD_CPUTIME_ID) < scout_period_ns;
  brief_threads = was_brief ? std::min(brief_threads + 1, most_brief_threads) : 0;
  if (!thread.has_timer) return;
  thread.has_timer = thread.is_scout = false;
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
