#include "runtime/thread.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <new>

#include "runtime/calls.hpp"
#include "runtime/chunks.hpp"
#include "runtime/clock.hpp"
#include "runtime/marks.hpp"
#include "runtime/mpi/recording.hpp"
#include "runtime/process.hpp"
#include "runtime/timer.hpp"
#include "runtime/transactions/attempts.hpp"
#include "runtime/x86_64.hpp"

// Weak, or a program that uses musl would fail to start with the runtime preloaded.
[[gnu::weak, gnu::visibility("default")]] extern void* first_stack_top asm("__libc_stack_end");

namespace culprit::runtime {

constinit thread_local Thread* this_thread = nullptr;

namespace {

constinit thread_local bool closed_to_adoption = false;
constinit thread_local std::uint64_t known_stack_low = 0;  // These two outlive the state in a forked child.
constinit thread_local std::uint64_t known_stack_high = 0;
constinit pthread_key_t exit_key = 0;
constinit bool has_exit_key = false;

/// Runs however a thread ends. It stays for the last round, since other destructors may still take locks.
void at_thread_exit(void* /*unused*/) {
  Thread* thread = this_thread;
  if (thread == nullptr || thread->id == 0) return;
  if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    pthread_setspecific(exit_key, thread);
    return;
  }
  stop_timer(*thread);
  if (following()) record_end(*thread, wire::Life::thread_end);
  closed_to_adoption = true;
  this_thread = nullptr;
  close_chunk(*thread);
  leave_slot(*thread);
}

/// Bounds within which every byte above the stack pointer is surely mapped.
void find_stack(Thread& thread) {
  if (thread.stack_bytes != 0) {
    // glibc keeps a thread's descriptor within the top two pages of its stack's block.
    known_stack_high = reinterpret_cast<std::uint64_t>(__builtin_frame_address(0)) + 512;
    known_stack_low = pthread_self() + 8192 - thread.stack_bytes;
  } else if (known_stack_high == 0 && thread.id == runtime.process->id) {
    rlimit limit{};
    raw_syscall(SYS_getrlimit, RLIMIT_STACK, &limit);
    known_stack_high = reinterpret_cast<std::uint64_t>(first_stack_top);
    known_stack_low = known_stack_high - std::min<std::uint64_t>(limit.rlim_cur, 64U << 20U);
  } else if (known_stack_high == 0) {
    // A thread that libc has started. Its stack ends at its descriptor, and is no smaller than any may be.
    constexpr std::uint64_t surely_mapped = 12U << 10U;
    known_stack_high = pthread_self();
    known_stack_low = known_stack_high - surely_mapped;
  }
  thread.stack_low = known_stack_low;
  thread.stack_high = known_stack_high;
}

}  // namespace

void prepare_threads() {
  // Keys from 32 up make pthread_setspecific allocate.
  has_exit_key = pthread_key_create(&exit_key, at_thread_exit) == 0 && exit_key < 32;
}

Thread* take_slot() {
  Process& process = *runtime.process;
  for (std::uint32_t slot = 0; slot < runtime.slot_count; ++slot) {
    if (process.slot_taken[slot].load(std::memory_order_relaxed) || process.slot_taken[slot].exchange(true)) continue;
    return new (&process.slots()[slot]) Thread{};
  }
  runtime.arena->dropped.fetch_add(1, std::memory_order_relaxed);
  return nullptr;
}

void leave_slot(Thread& thread) { runtime.process->slot_taken[&thread - runtime.process->slots()].store(false); }

void start_thread(Thread& thread) {
  const Bookkeeping guard(thread);
  thread.id = raw_syscall(SYS_gettid);
  const std::uint32_t only = runtime.arena->plan.only_thread;
  thread.is_left_out = only != 0 && (thread.ticket + 1 != only || (only == 1 && thread.id != runtime.process->id));
  this_thread = &thread;
  find_stack(thread);
  if (has_exit_key) pthread_setspecific(exit_key, &thread);
  thread.started_ns = now();
  append(thread,
         wire::LifeRecord{wire::Life::thread_start, thread.creator, thread.started_ns, thread.ticket, pthread_self()});
  if (thread.muted != 0) append(thread, wire::LifeRecord{wire::Life::helper, 0, now()});
  record_usage(thread);
  start_timer(thread);
}

Thread* adopt_thread() {
  if (closed_to_adoption) return nullptr;
  closed_to_adoption = true;
  this_thread = nullptr;
  const std::uint32_t parent = runtime.last_process_id;
  const bool forked = runtime.process->id == 0;
  if (forked) {
    runtime.last_process_id = runtime.process->id = raw_syscall(SYS_getpid);
    align_clock();
  }
  Thread* thread = take_slot();
  if (thread == nullptr) return nullptr;
  start_thread(*thread);
  if (forked) {
    const Bookkeeping guard(*thread);
    append(*thread, wire::LifeRecord{wire::Life::fork, parent, now()});
  }
  closed_to_adoption = false;
  return thread;
}

void record_end(Thread& thread, wire::Life event) {
  const Bookkeeping guard(thread);
  abandon_pending_call(thread);
  flush_folds(thread);
  mpi::flush(thread);
  flush_progress(thread);
  transactions::flush(thread);
  thread.kernel = {};  // It is too late to start a timer.
  record_usage(thread);
  append(thread, wire::LifeRecord{event, 0, now()});
}

wire::UsageRecord read_usage() {
  const std::int64_t cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
  const std::int64_t time_ns = now();
  rusage usage{};
  raw_syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
  return {time_ns,
          cpu_ns,
          usage.ru_stime.tv_sec * 1'000'000'000 + usage.ru_stime.tv_usec * 1000,
          usage.ru_minflt + usage.ru_majflt,
          usage.ru_nvcsw,
          usage.ru_nivcsw};
}

void record_usage(Thread& thread) {
  const wire::UsageRecord record = read_usage();
  thread.usage_read_ns = record.time_ns;
  append(thread, record);
  watch_kernel_time(thread, record);
}

}  // namespace culprit::runtime
