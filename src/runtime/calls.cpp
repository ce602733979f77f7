#include "runtime/calls.hpp"

#include <algorithm>

#include "runtime/chunks.hpp"
#include "runtime/delay.hpp"
#include "runtime/files.hpp"
#include "runtime/languages/managed.hpp"
#include "runtime/stacks.hpp"

namespace culprit::runtime {
namespace {

/// A wait this long is rare enough to stand alone, even at a site that folds.
constexpr std::int64_t long_call_ns = 2'000'000;

/// A call this long gets its stack whatever the budget says.
constexpr std::int64_t notable_call_ns = 100'000;

/// For how long one fold sums calls.
std::int64_t fold_time_ns() { return sparingly(runtime.arena->plan.fold_ns << thrift() / 3); }

std::uint64_t object_of(Thread& thread, const Call& call) {
  if (call.object != 0 || !wire::uses_descriptor(call.op)) return call.object != 0 ? call.object : call.target;
  return identify_file(thread, static_cast<int>(call.target)).identity;
}

/// A write tells its channel's reader, and any other call listens.
void open_channel(Thread& thread, Call& call) {
  const auto descriptor = static_cast<int>(call.target);
  if (descriptor == -1) return;
  const File file =
      call.detail == Detail::alone ? identify_file(thread, descriptor) : recall_file(thread, descriptor, call.begin_ns);
  wait_on(call, file);
  if (call.op == Op::write && file.out != 0) announce(thread, file.out, true, call.begin_ns);
  if (call.op == Op::write || call.op == Op::other_io) call.channel = 0;
}

/// Reading the CPU clock lets the scheduler pre-empt the thread on the spot, which would make a lock look contended.
/// So the calls that come with a hold leave it until just after the release.
void refresh_usage_around(Thread& thread, std::int64_t time_ns, Op op, bool holds_lock) {
  if (holds_lock || op == Op::condition_wait ||
      (wire::wakes_others(op) && !wire::gives_lock(op) && thread.hold_count > 0))
    return;
  refresh_usage(thread, time_ns);
}

bool registers_as_waiter(const Call& call) {
  return !call.is_mutex && wire::waits_for_others(call.op) &&
         (!wire::takes_lock(call.op) || (call.flags & wire::contended) != 0);
}

/// How long the call waited before another thread released its object or wrote to its channel. It notes who that was.
std::int64_t leave_rendezvous(const Thread& thread, Call& call, std::int64_t end_ns) {
  const bool is_waiter = registers_as_waiter(call);
  if (is_waiter && call.op != Op::barrier)
    rendezvous_of(call.target, call.shared).waiters.fetch_sub(1, std::memory_order_relaxed);
  if (!is_waiter && (call.channel == 0 || (call.flags & wire::failed) != 0)) return 0;
  const Release release = is_waiter ? last_release(call.target, call.shared) : last_release(call.channel, true);
  if (release.thread == thread.id || release.time_ns <= call.begin_ns || release.time_ns > end_ns) return 0;
  call.peer = release.thread;
  return release.time_ns - call.begin_ns;
}

/// A call that begins inside a wait is a signal handler's, and takes that wait's place as the pending call. If the
/// handler then ends the program, the wait must have been recorded by now, or a hang would leave no trace.
bool is_in_wait(const Thread& thread) {
  if (thread.chunk == nullptr) return false;
  const Op op = thread.chunk->pending.op;
  return op != Op::none && op != Op::section_enter && (wire::waits_for_others(op) || op == Op::thread_join);
}

wire::CallRecord record_of(const Origin& origin, const Call& call) {
  return {.op = call.op,
          .flags = call.flags,
          .stack_key = call.stack_key,
          .begin_ns = call.begin_ns,
          .end_ns = call.begin_ns,
          .caller = origin.caller,
          .object = call.object,
          .value = call.value,
          .peer = call.peer};
}

/// Calls on a channel that waited fold apart from those that did not, and by whom they waited for. A server may have
/// thousands of connections, so those of one kind fold together.
std::uint64_t fold_key(const Call& call) {
  if (call.object == 0 || !wire::uses_descriptor(call.op)) return call.target;
  const std::uint64_t which = wire::is_connection(call.kind) ? static_cast<std::uint64_t>(call.kind) : call.object;
  return (which ^ std::uint64_t{call.peer} << 32U) | std::uint64_t{1} << 62U;
}

Fold* find_fold(Thread& thread, const Origin& origin, const Call& call) {
  Fold* same_site = nullptr;
  for (std::uint8_t slot = 0; slot < thread.fold_count; ++slot) {
    Fold& fold = thread.folds[slot];
    if (fold.sums.op != call.op || fold.sums.caller != origin.caller) continue;
    if (fold.target == fold_key(call)) return &fold;
    same_site = &fold;
  }
  // A site that uses very many objects shares one fold between them.
  return thread.fold_count == thread.folds.size() ? same_site : nullptr;
}

}  // namespace

/// Barriers fold by generation, so one that is still in use is left open.
void flush_due_folds(Thread& thread, std::int64_t time_ns) {
  if (thread.fold_count == 0 || time_ns < thread.folds_due_ns) return;
  const std::int64_t window_ns = fold_time_ns();
  std::uint8_t still_open = 0;
  for (std::uint8_t slot = 0; slot < thread.fold_count; ++slot) {
    Fold& fold = thread.folds[slot];
    if (fold.sums.op == Op::barrier && time_ns - fold.sums.end_ns < window_ns) {
      still_open = slot + 1;
    } else {
      flush_sums(thread, fold.sums);
    }
  }
  thread.fold_count = still_open;
  thread.folds_due_ns = (time_ns / window_ns + 1) * window_ns;
  record_usage(thread);
}

bool never_folds(std::uint64_t caller) {
  const std::uint64_t offset = caller - runtime.executable_bias;
  return std::ranges::any_of(runtime.arena->plan.sites,
                             [&](const wire::CodeRange& site) { return offset >= site.begin && offset < site.end; });
}

Detail charge_budget(Thread& thread, std::uint64_t caller, std::uint64_t target, std::int64_t time_ns, int calls) {
  Budget& budget = budget_of(thread, caller, target);
  if (phase() == wire::Phase::delayed) {
    budget.folding = true;
    return Detail::folded;
  }
  const std::int64_t price_ns = call_price_ns();
  const std::int64_t limit_ns = debt_limit_ns();
  // A folding site resumes only when it can afford a stretch of calls, which shows how they relate.
  const std::int64_t allowed_ns = budget.folding ? limit_ns - limit_ns / 16 : limit_ns;
  budget.folding = std::max<std::int64_t>(budget.debt_until_ns - time_ns, 0) > allowed_ns && !never_folds(caller);
  if (budget.folding) return Detail::folded;
  // A thread that is busy at many sites pays more at each, which spares its rare ones.
  const bool overspent = thread.debt_until_ns - time_ns > limit_ns;
  budget.debt_until_ns = std::max(budget.debt_until_ns, time_ns) + price_ns * (overspent ? std::max(calls, 32) : calls);
  if (!overspent) thread.debt_until_ns = std::max(thread.debt_until_ns, time_ns) + price_ns * std::min(calls, 4) / 2;
  return Detail::alone;
}

void begin_call(Thread& thread, const Origin& origin, Call& call) {
  const Bookkeeping guard(thread);
  call.thread_id = thread.id;
  if (is_in_wait(thread)) [[unlikely]]
    abandon_pending_call(thread);
  delay_call(origin.caller);
  if (call.begin_ns == 0) call.begin_ns = now();  // First, so that our own time is inside the call and is not work.
  flush_due_folds(thread, call.begin_ns);
  const bool has_descriptor = wire::uses_descriptor(call.op);
  if (call.detail == Detail::by_budget)
    call.detail = charge_budget(thread, origin.caller, has_descriptor ? 0 : call.target, call.begin_ns);
  if (has_descriptor) {
    open_channel(thread, call);
  } else {
    call.object = call.target;
  }
  if (call.detail == Detail::alone) {
    const bool has_taken = wire::takes_lock(call.op) && (call.flags & wire::contended) == 0;
    refresh_usage_around(thread, call.begin_ns, call.op, has_taken || wire::gives_lock(call.op));
    const bool may_deadlock = wire::takes_lock(call.op) && (call.flags & wire::contended) != 0;
    call.stack_key = define_stack(thread, origin,
                                  may_deadlock     ? Need::in_this_chunk
                                  : has_descriptor ? Need::slight
                                                   : Need::usual);
  }
  if (wire::wakes_others(call.op)) {
    if (!call.is_mutex) announce(thread, call.target, call.shared, call.begin_ns);
    return;
  }
  if (thread.chunk != nullptr) thread.chunk->pending = record_of(origin, call);
  if (call.op == Op::barrier) {
    announce(thread, call.target, call.shared, call.begin_ns);
  } else if (registers_as_waiter(call)) {
    rendezvous_of(call.target).waiters.fetch_add(1, std::memory_order_relaxed);
  }
}

void end_call(const Origin& origin, Call& call) {
  Thread* current = this_thread;
  if (current == nullptr || current->id != call.thread_id) return;  // This is a child, forked during the call.
  Thread& thread = *current;
  const Bookkeeping guard(thread);
  const std::int64_t end_ns = now();
  const std::int64_t lag_ns = leave_rendezvous(thread, call, end_ns);
  thread.kernel.in_calls_ns += end_ns - call.begin_ns;
  if (phase() == wire::Phase::stopped) return;  // The launcher reads the pending call as it stood at the stop.
  if (thread.chunk != nullptr) thread.chunk->pending.op = Op::none;
  if (phase() == wire::Phase::delayed) return;

  const std::int64_t duration_ns = end_ns - call.begin_ns;
  if (call.detail == Detail::folded &&
      (duration_ns < long_call_ns || duration_ns < sparingly(long_call_ns) || call.op == Op::barrier)) {
    wire::CallRecord& sums = fold_for(thread, origin, call);
    sums.end_ns = end_ns;
    sums.flags |= call.flags & wire::contended;
    sums.value = call.value;
    ++sums.count;
    sums.inside_ns += duration_ns * call.weight;
    sums.lag_ns += lag_ns;
    if (call.peer != 0) sums.peer = call.peer;
    return;
  }
  call.object = object_of(thread, call);
  if (call.stack_key == 0 && duration_ns >= notable_call_ns) call.stack_key = define_stack(thread, origin);
  if (duration_ns >= long_call_ns && languages::has_engine())
    call.stack_key = define_stack(thread, origin, Need::exact);
  wire::CallRecord record = record_of(origin, call);
  record.end_ns = end_ns;
  record.count = 1;
  record.lag_ns = lag_ns;
  append(thread, record);
  refresh_usage_around(thread, end_ns, call.op, wire::takes_lock(call.op));
}

wire::CallRecord& fold_for(Thread& thread, const Origin& origin, const Call& call) {
  if (Fold* open = find_fold(thread, origin, call)) return open->sums;
  if (thread.fold_count == thread.folds.size()) flush_folds(thread);
  if (thread.fold_count == 0) {
    const std::int64_t window_ns = fold_time_ns();
    thread.folds_due_ns = (call.begin_ns / window_ns + 1) * window_ns;
  }
  Fold& fold = thread.folds[thread.fold_count++];
  fold = {record_of(origin, call), fold_key(call)};
  fold.sums.flags = wire::folded | (call.op == Op::poll ? call.flags & wire::failed : 0);
  fold.sums.fold_slot = thread.fold_count;
  fold.sums.object = object_of(thread, call);
  const std::uint32_t key = origin.caller != 0 ? known_stack(thread, origin) : 0;
  append(thread, wire::StackRecord{key, thread.fold_count});
  return fold.sums;
}

void flush_sums(Thread& thread, wire::CallRecord& sums) {
  if (sums.op != Op::none && phase() == wire::Phase::recording) append(thread, sums);
  sums.op = Op::none;
}

void flush_folds(Thread& thread) {
  for (std::uint8_t slot = 0; slot < thread.fold_count; ++slot) flush_sums(thread, thread.folds[slot].sums);
  thread.fold_count = 0;
}

void abandon_pending_call(Thread& thread) {
  if (thread.chunk == nullptr || thread.chunk->pending.op == Op::none) return;
  wire::CallRecord record = thread.chunk->pending;
  thread.chunk->pending.op = Op::none;
  record.flags |= wire::unfinished;
  record.end_ns = now();
  record.count = 1;
  append(thread, record);
}

}  // namespace culprit::runtime
