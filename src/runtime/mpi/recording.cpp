#include "runtime/mpi/recording.hpp"

#include <cstring>
#include <utility>

#include "runtime/calls.hpp"
#include "runtime/chunks.hpp"
#include "runtime/clock.hpp"
#include "runtime/delay.hpp"
#include "runtime/stacks.hpp"

namespace culprit::runtime::mpi {
namespace {

using wire::Role;

/// Fortran bindings and MPI-IO call MPI themselves, and the library's own locks and yields are part of its call.
constexpr std::uint32_t inside_library = wire::system_families | wire::openmp | wire::mpi | wire::transactions;

/// A loop may poll between pieces of work and then only poll, so a run is recorded in parts of this length.
constexpr std::int64_t longest_run_ns = 2'000'000;
/// Polls that follow one another faster than this are timed only now and then.
constexpr std::int64_t rapid_poll_ns = 1000;
constexpr std::uint32_t longest_stride = 32;

/// In a rest, this many rapid calls pass for each that is timed. One more is prime, so that all sites get their turn.
constexpr std::uint32_t untimed_calls = 22;
/// Calls are rapid if that many together take no longer than this, so that a window's start is not missed by much.
constexpr std::int64_t rapid_calls_ns = 40'000;
/// A program with a longer pause or call has steps that matter one by one, so all calls are then timed for a while.
constexpr std::int64_t notable_pause_ns = 300'000;
/// Losing the core looks the same, and is rare. So a pause costs only a few times its own length.
constexpr std::int64_t wariness_over_pause = 4;
constexpr std::int64_t longest_wariness_ns = 100'000'000;

/// As the begin of a call.
constexpr std::int64_t untimed = -1;

bool is_send(const wire::MessageRecord& record) { return record.role == Role::send && record.peer != wire::no_rank; }

/// Reading it costs next to nothing, and it changes with each of the launcher's ticks. So a stall shows without a
/// clock.
std::int64_t heartbeat() { return runtime.arena->heartbeat_ns.load(std::memory_order_relaxed); }

/// In eight bytes if it can be, since the launcher must read it all on the ranks' cores.
void append_message(Thread& thread, const wire::MessageRecord& record) {
  const wire::MessageShape shape = wire::shape_of(record);
  const unsigned slot = wire::slot_of(shape);
  Repeatable& known = thread.repeatable;
  const wire::MessageShape& old = known.shapes[slot];
  const std::int64_t duration_ns = record.end_ns - record.begin_ns;
  const bool has_same_times = record.begin_ns == known.begin_ns && record.end_ns == known.end_ns;
  const std::uint64_t gap_ns = record.begin_ns - known.end_ns;
  const bool repeats =
      (known.is_filled[slot / 64] >> slot % 64 & 1U) != 0 &&
      ((old[0] ^ shape[0]) | (old[1] ^ shape[1]) | (old[2] ^ shape[2]) | (old[3] ^ shape[3])) == 0 &&
      (has_same_times || (gap_ns < wire::Repeat::same_times && duration_ns < wire::Repeat::longest_ns));
  known.begin_ns = record.begin_ns;
  known.end_ns = record.end_ns;
  if (repeats && thread.chunk != nullptr && thread.used_bytes + sizeof(wire::Repeat) <= wire::Chunk::capacity) {
    auto* at = reinterpret_cast<wire::Repeat*>(thread.chunk->records.data() + thread.used_bytes);
    prefetch_for_writing(at + 32);
    *at = {static_cast<std::uint32_t>(duration_ns) << 8U | wire::Repeat::mark | slot,
           has_same_times ? wire::Repeat::same_times : static_cast<std::uint32_t>(gap_ns)};
    thread.chunk->committed.store(thread.used_bytes += sizeof *at, std::memory_order_release);
    return;
  }
  append_quickly(thread, record);
  known.shapes[slot] = shape;
  known.is_filled[slot / 64] |= std::uint64_t{1} << slot % 64;
}

void record_singly(Thread& thread, const wire::MessageRecord& record) {
  if (phase() != wire::Phase::recording) return;
  const bool was_busy = std::exchange(thread.busy, true);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  append_message(thread, record);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread.busy = was_busy;
}

/// Each has a time of its own, since records with equal times are parts of one call.
void flush_sums(Thread& thread, std::int64_t time_ns) {
  Rest& rest = thread.rest;
  for (std::size_t i = 0; i < rest.sums.size() && rest.sites > 0; ++i) {
    const MessageSum sum = std::exchange(rest.sums[i], {});
    if (sum.stack_key == 0) continue;
    const std::int64_t at_ns = time_ns - rest.sites--;
    record_singly(thread, {.begin_ns = at_ns,
                           .end_ns = at_ns,
                           .stack_key = sum.stack_key,
                           .function = sum.function,
                           .role = Role::sums,
                           .request = sum.sends,
                           .tag = static_cast<std::int32_t>(sum.count),
                           .bytes = static_cast<std::uint64_t>(sum.inside_ns)});
  }
}

/// For the first call that ends in a new period.
[[gnu::noinline]] void begin_period(Thread& thread, const wire::MessageRecord& record) {
  flush_sums(thread, record.begin_ns);
  wire::Pace& pace = runtime.arena->pace;
  // A launcher that has lost its core cannot narrow the windows itself.
  if (const wire::Cadence cadence = pace.cadence; runtime.arena->has_fewer_spare_than(2) &&
                                                  cadence.halvings < wire::Cadence::most_halvings &&
                                                  runtime.arena->plan.max_overhead > 0)
    pace.change_cadence(cadence, wire::Cadence::most_halvings, record.end_ns);
  const std::int64_t period = (record.end_ns - pace.origin_ns) / pace.period_ns;
  const std::int64_t begin_ns = pace.origin_ns + period * pace.period_ns;
  thread.rest.from_ns = begin_ns + (pace.period_ns >> pace.cadence.load().halvings_in(period));
  thread.rest.until_ns = begin_ns + pace.period_ns;
  thread.rest.calls_owed = wire::calls_after_window;
}

/// With more sites than entries, some share one.
MessageSum& sum_for(Rest& rest, const wire::MessageRecord& record) {
  for (std::size_t i = 0; i < rest.sums.size(); ++i) {
    MessageSum& sum = rest.sums[(record.stack_key + i) % rest.sums.size()];
    if (sum.stack_key == record.stack_key) return sum;
    if (sum.stack_key != 0) continue;
    ++rest.sites;
    return sum = {record.stack_key, record.function};
  }
  return rest.sums[record.stack_key % rest.sums.size()];
}

/// Gives the untimed calls to the site of the timed one, each with this much time inside.
void add_untimed(Rest& rest, MessageSum& sum, std::int64_t each_ns) {
  sum.count += rest.untimed;
  sum.inside_ns += each_ns * std::exchange(rest.untimed, 0);
  sum.sends += std::exchange(rest.untimed_sends, 0);
}

/// Records a call, or a run of polls, unless all of it lies between two windows. It is then only summed.
[[gnu::always_inline]] inline bool record_or_sum(Thread& thread, const wire::MessageRecord& record) {
  Rest& rest = thread.rest;
  const std::int64_t since_ns = record.end_ns - std::exchange(rest.timed_ns, record.end_ns);
  const std::uint32_t calls_since = rest.untimed + 1;
  if (since_ns > notable_pause_ns)
    rest.wary_until_ns = record.end_ns + std::min(since_ns * wariness_over_pause, longest_wariness_ns);
  const bool is_run = record.role == Role::polls;
  const std::int64_t inside_ns = is_run ? static_cast<std::int64_t>(record.bytes) : record.end_ns - record.begin_ns;
  thread.kernel.in_calls_ns += inside_ns * calls_since;
  if (rest.untimed > 0) add_untimed(rest, sum_for(rest, record), is_run || since_ns > rapid_calls_ns ? 0 : inside_ns);
  if (record.end_ns >= rest.until_ns) [[unlikely]]
    begin_period(thread, record);
  const bool is_between = record.begin_ns >= rest.from_ns && record.role != Role::init && record.role != Role::finalize;
  rest.skips = 0;
  if (!is_between || rest.calls_owed > 0) {
    rest.calls_owed -= is_between ? 1 : 0;
    rest.last = nullptr;
    record_singly(thread, record);
    return true;
  }
  MessageSum& sum = *(rest.last = &sum_for(rest, record));
  sum.count += is_run ? record.tag : 1;
  sum.sends += is_send(record) ? 1 : 0;
  sum.inside_ns += inside_ns;
  rest.heartbeat_ns = heartbeat();
  if (since_ns * untimed_calls <= rapid_calls_ns * calls_since && record.end_ns >= rest.wary_until_ns &&
      record.end_ns + rapid_calls_ns < rest.until_ns)
    rest.skips = untimed_calls;
  return false;
}

bool may_go_untimed(const Rest& rest) { return rest.skips > 0 && rest.heartbeat_ns == heartbeat(); }

void note_pending(Thread& thread, const wire::MessageRecord& record, std::int64_t begin_ns) {
  if (thread.chunk == nullptr) return;
  const volatile wire::MessageRecord& from = record;  // Field by field, as in shape_of.
  thread.chunk->pending_message = {begin_ns,   0,           from.stack_key, from.function, from.role,
                                   from.flags, from.handle, from.request,   from.peer,     from.tag};
}

bool is_resting(const Thread& thread, std::int64_t time_ns) {
  return thread.rest.last != nullptr && time_ns < thread.rest.until_ns;
}

void flush_polls(Thread& thread) {
  Polls& polls = thread.polls;
  if (polls.run.role == Role::none) return;
  polls.run.tag += static_cast<std::int32_t>(polls.untimed);
  record_or_sum(thread, polls.run);
  polls.run.role = Role::none;
  polls.untimed = polls.stride = 0;
}

}  // namespace

void flush(Thread& thread) {
  flush_polls(thread);
  if (thread.rest.last != nullptr) add_untimed(thread.rest, *thread.rest.last, 0);
  thread.rest.skips = 0;
  flush_sums(thread, now());
}

Thread* enter(const Origin& origin, wire::MessageRecord& record) {
  Thread* thread = recorder_for(wire::mpi);
  if (thread == nullptr) return nullptr;
  thread->muted = inside_library;
  delay_call(origin.caller);
  if (may_go_untimed(thread->rest) && (record.stack_key = likely_stack(*thread, origin)) != 0) {
    record.begin_ns = untimed;
    note_pending(*thread, record, thread->rest.timed_ns);
    return thread;
  }
  record.begin_ns = quick_now(*thread);
  flush_polls(*thread);
  if (!is_resting(*thread, record.begin_ns)) refresh_usage(*thread, record.begin_ns);
  record.stack_key = known_stack(*thread, origin);
  note_pending(*thread, record, record.begin_ns);
  return thread;
}

Thread* enter_poll(wire::MessageRecord& record) {
  Thread* thread = recorder_for(wire::mpi);
  if (thread == nullptr) return nullptr;
  thread->muted = inside_library;
  thread->rest.skips = 0;
  if (thread->polls.untimed >= thread->polls.stride) record.begin_ns = quick_now(*thread);
  return thread;
}

void leave(Thread& thread, const Origin& origin, wire::MessageRecord& record) {
  if (thread.id == 0) return;  // This is a child, forked during the call.
  if (record.begin_ns == untimed) {
    Rest& rest = thread.rest;
    if (may_go_untimed(rest)) {
      --rest.skips;
      ++rest.untimed;
      rest.untimed_sends += is_send(record) ? 1 : 0;
      if (thread.chunk != nullptr) thread.chunk->pending_message.role = Role::none;
      thread.muted = 0;
      return;
    }
    // The launcher has ticked during this call, so it may have been a long one.
    record.begin_ns = rest.timed_ns;
  }
  flush_polls(thread);
  if (record.stack_key == 0) record.stack_key = known_stack(thread, origin);
  record.end_ns = quick_now(thread);
  if (record.begin_ns == 0) record.begin_ns = record.end_ns;
  if (thread.chunk != nullptr && phase() != wire::Phase::stopped) thread.chunk->pending_message.role = Role::none;
  if (record_or_sum(thread, record)) refresh_usage(thread, record.end_ns);
  thread.muted = 0;
}

void fail_poll(Thread& thread, const Origin& origin, wire::MessageRecord& record) {
  Polls& polls = thread.polls;
  if (record.begin_ns == 0) {
    ++polls.untimed;
    thread.muted = 0;
    return;
  }
  const std::int64_t end_ns = quick_now(thread);
  wire::MessageRecord& run = polls.run;
  if (run.role != Role::none && record.begin_ns - run.end_ns > longest_run_ns) flush_polls(thread);
  if (run.role == Role::none) {
    refresh_usage(thread, end_ns);
    run = {record.begin_ns, record.begin_ns, known_stack(thread, origin), record.function, Role::polls};
  }
  const std::uint32_t count = polls.untimed + 1;
  const std::int64_t elapsed_ns = end_ns - run.end_ns;
  run.tag += static_cast<std::int32_t>(count);
  run.bytes += std::min((end_ns - record.begin_ns) * count, elapsed_ns);
  run.end_ns = end_ns;
  polls.untimed = 0;
  polls.stride = elapsed_ns < rapid_poll_ns * count ? std::min(polls.stride * 2 + 1, longest_stride) : 0;
  if (end_ns - run.begin_ns > longest_run_ns) flush_polls(thread);
  thread.muted = 0;
}

void add(Thread& thread, const wire::MessageRecord& record) {
  if (thread.id == 0) return;
  if (thread.rest.last == nullptr) return record_singly(thread, record);
  thread.rest.last->sends += is_send(record) ? 1 : 0;
}

void define(Thread& thread, wire::DefinitionRecord record, const char* name) {
  if (thread.id == 0) return;
  const Bookkeeping guard(thread);
  if (record.time_ns <= 0) record.time_ns = quick_now(thread);
  append(thread, record, name, name != nullptr ? strnlen(name, 1023) + 1 : 0);
}

}  // namespace culprit::runtime::mpi
