#include "runtime/openmp/events.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "runtime/chunks.hpp"
#include "runtime/clock.hpp"
#include "runtime/delay.hpp"
#include "runtime/stacks.hpp"

namespace culprit::runtime::openmp {
namespace {

/// A wait or a serial stretch this long is recorded alone, even where its site folds.
constexpr std::int64_t long_ns = 200'000;
constexpr std::uint32_t block_barriers = 64;
constexpr unsigned thread_bits = 22;

bool folds(Number number) { return (number & 1U) != 0; }

Number next_number(Thread& thread, bool is_folded) {
  return Number{thread.id} << 32U | static_cast<std::uint32_t>(++thread.openmp.made << 1U) | (is_folded ? 1U : 0U);
}

Member* member_of(Thread& thread) {
  State& state = thread.openmp;
  return state.depth - 1 < deepest_nesting ? &state.members[state.depth - 1] : nullptr;
}

std::atomic<Arrival>& last_at(const Member& member) {
  return member.barriers % 2 == 0 ? member.region->last_at_even : member.region->last_at_odd;
}

/// Who ended a wait, and when.
struct Release {
  std::uint32_t thread = 0;
  std::int64_t time_ns = 0;
};

Release unpack(Arrival arrival, std::int64_t near_ns) {
  const auto ahead = static_cast<std::int64_t>(arrival - (static_cast<Arrival>(near_ns) << thread_bits));
  return {static_cast<std::uint32_t>(arrival % (1U << thread_bits)), near_ns + (ahead >> thread_bits)};
}

bool site_folds(Thread& thread, std::uint64_t site, std::int64_t time_ns) {
  Budget& budget = budget_of(thread, site, 0);
  if (budget.folding && budget.skips-- != 0) return true;
  const bool is_folded = charge_budget(thread, site, 0, time_ns) == Detail::folded;
  budget.skips = is_folded ? 15 : 0;
  return is_folded;
}

/// A program may have hundreds of busy regions, so they share one fold for each kind of call.
void add_to_fold(Thread& thread, const Origin* origin, const wire::CallRecord& call) {
  flush_due_folds(thread, call.begin_ns);
  const auto open = std::span(thread.folds.data(), thread.fold_count);
  const auto known = std::ranges::find(open, call.op, [](const Fold& fold) { return fold.sums.op; });
  wire::CallRecord& sums =
      known != open.end()
          ? known->sums
          : fold_for(thread, origin != nullptr ? *origin : Origin{},
                     {.op = call.op, .target = call.object, .value = call.value, .begin_ns = call.begin_ns});
  sums.end_ns = call.end_ns;
  ++sums.count;
  sums.inside_ns += call.end_ns - call.begin_ns;
  sums.lag_ns += call.lag_ns;
  if (call.lag_ns > 0) sums.peer = call.peer;
}

void record(Thread& thread, const Origin* origin, wire::CallRecord call, bool is_folded, Release release = {}) {
  if (phase() != wire::Phase::recording) return;
  if (release.thread != 0 && release.thread != thread.id) {
    call.peer = release.thread;
    call.lag_ns = std::clamp(release.time_ns, call.begin_ns, call.end_ns) - call.begin_ns;
  }
  if (is_folded && call.end_ns - call.begin_ns < long_ns) return add_to_fold(thread, origin, call);
  if (origin != nullptr) {
    call.stack_key = known_stack(thread, *origin);
    call.caller = origin->caller;
  }
  call.count = 1;
  append_quickly(thread, call);
  refresh_usage(thread, call.end_ns);
}

/// The piece of the thread's stretch that ends at `end_ns`.
wire::CallRecord piece_until(Thread& thread, std::int64_t end_ns) {
  const State& state = thread.openmp;
  wire::CallRecord piece{.op = state.stretch.op, .begin_ns = state.since_ns, .end_ns = end_ns, .object = state.task};
  if (const Member* member = member_of(thread); member != nullptr && piece.op != Op::task_wait) {
    piece.object = member->number;
    piece.value = std::uint64_t{member->barriers} << 8U | static_cast<std::uint8_t>(member->construct);
  }
  return piece;
}

/// The libraries' own locks, yields and conditions are part of the stretch.
void open(Thread& thread, Stretch stretch, std::int64_t time_ns, const Origin* origin = nullptr) {
  State& state = thread.openmp;
  state.stretch = stretch;
  state.since_ns = time_ns;
  thread.muted = stretch.op == Op::none ? 0U : wire::system_families;
  if (stretch.op == Op::none) return;
  if (!stretch.folds) refresh_usage(thread, time_ns);
  const std::uint32_t key = origin != nullptr && !stretch.folds ? known_stack(thread, *origin) : 0;
  if (thread.chunk != nullptr) {
    thread.chunk->pending = piece_until(thread, time_ns);
    thread.chunk->pending.stack_key = key;
  }
  const Member* member = member_of(thread);
  if (stretch.op == Op::team_barrier && stretch.folds && member != nullptr)
    last_at(*member).store(static_cast<Arrival>(time_ns) << thread_bits | thread.id, std::memory_order_relaxed);
}

void close(Thread& thread) {
  thread.openmp.stretch = {};
  thread.muted = 0;
  if (thread.chunk != nullptr && phase() != wire::Phase::stopped) thread.chunk->pending.op = Op::none;
}

void enter_region(Thread& thread, Member& member, Region& region, bool is_master) {
  member = {.region = &region, .number = region.number, .outer_task = thread.openmp.task, .is_master = is_master};
  thread.openmp.task = next_number(thread, false);
}

void decide_next_block(Region& region, std::uint32_t next_block, std::int64_t time_ns) {
  const bool is_folded = std::max<std::int64_t>(region.debt_until_ns - time_ns, 0) > debt_limit_ns();
  if (!is_folded) region.debt_until_ns = std::max(region.debt_until_ns, time_ns) + call_price_ns() * block_barriers;
  region.folded_block[next_block % 2].store(is_folded ? next_block : 0, std::memory_order_relaxed);
}

/// Returns the last arrival, if the barrier folds.
Arrival leave_barrier(Thread& thread, const Origin& origin, Member& member, std::int64_t time_ns) {
  const bool is_folded = thread.openmp.stretch.folds;
  const Arrival last = is_folded ? last_at(member).load(std::memory_order_relaxed) : 0;
  record(thread, &origin, piece_until(thread, time_ns), is_folded, unpack(last, time_ns));
  close(thread);
  if (member.is_master && member.barriers % block_barriers == block_barriers / 2)
    decide_next_block(*member.region, member.barriers / block_barriers + 1, time_ns);
  ++member.barriers;
  member.construct = Construct::fixed;
  return last;
}

}  // namespace

Region* fork(Thread& thread, const Origin& origin, std::uint64_t site, Construct construct) {
  State& state = thread.openmp;
  if (++state.depth > deepest_nesting) return nullptr;
  const Bookkeeping guard(thread);
  const std::int64_t time_ns = quick_now(thread);
  const bool is_folded = site_folds(thread, site, time_ns) && time_ns - state.left_ns < long_ns;
  Region& region = state.regions[state.depth - 1];
  region.number = next_number(thread, is_folded);
  region.forked_ns = time_ns;
  Member& member = *member_of(thread);
  enter_region(thread, member, region, true);
  member.site = site;
  member.construct = construct;
  state.stack_key = is_folded ? 0 : known_stack(thread, origin);
  open(thread, {Op::region_fork, is_folded}, time_ns);
  return &region;
}

void begin_master_share(Thread& thread) {
  const State& state = thread.openmp;
  if (state.stretch.op != Op::region_fork) return;
  const Bookkeeping guard(thread);
  wire::CallRecord call = piece_until(thread, quick_now(thread));
  call.stack_key = state.stack_key;
  record(thread, nullptr, call, state.stretch.folds);
  close(thread);
}

void begin_worker_share(Thread& thread, Region* region) {
  State& state = thread.openmp;
  const Bookkeeping guard(thread);
  const std::int64_t time_ns = quick_now(thread);
  std::int64_t since_ns = time_ns;
  if (const Member* before = member_of(thread); before != nullptr && state.stretch.op == Op::team_barrier) {
    // The master says when the region before ended, but the worker may have sat out some regions since.
    const bool is_known = region == before->region && region->joined_ns >= state.since_ns;
    const std::int64_t unknown_ns = state.stretch.folds ? state.since_ns : time_ns;
    since_ns = is_known ? std::min(region->joined_ns, time_ns) : unknown_ns;
    record(thread, nullptr, piece_until(thread, since_ns), state.stretch.folds,
           unpack(is_known ? region->last_to_join : 0, time_ns));
  }
  close(thread);
  state.depth = region != nullptr ? 1 : deepest_nesting + 1;
  if (region == nullptr) return;
  enter_region(thread, state.members[0], *region, false);
  const Number number = state.members[0].number;
  record(thread, nullptr, {.op = Op::region_wait, .begin_ns = since_ns, .end_ns = time_ns, .object = number},
         folds(number), {static_cast<std::uint32_t>(number >> 32U), region->forked_ns});
}

void join(Thread& thread, const Origin& origin) {
  State& state = thread.openmp;
  if (Member* member = member_of(thread)) {
    const Bookkeeping guard(thread);
    const std::int64_t time_ns = state.left_ns = quick_now(thread);
    const bool has_barrier = state.stretch.op == Op::team_barrier;
    member->region->last_to_join = has_barrier ? leave_barrier(thread, origin, *member, time_ns) : 0;
    member->region->joined_ns = time_ns;
    state.task = member->outer_task;
    if (member->barriers > 2 && !folds(member->number))
      charge_budget(thread, member->site, 0, time_ns, static_cast<int>(std::min(member->barriers, block_barriers)));
    close(thread);
  }
  if (state.depth > 0) --state.depth;
}

void note_construct(Thread& thread, Construct construct) {
  if (Member* member = member_of(thread)) member->construct = construct;
}

void arrive(Thread& thread, const Origin* origin) {
  Member* member = member_of(thread);
  if (member == nullptr) return;
  const Bookkeeping guard(thread);
  const std::uint32_t block = member->barriers / block_barriers;
  const bool is_folded = block == 0 ? folds(member->number) : member->region->folded_block[block % 2] == block;
  open(thread, {Op::team_barrier, is_folded}, quick_now(thread), origin);
}

void depart(Thread& thread, const Origin& origin) {
  Member* member = member_of(thread);
  if (member == nullptr || thread.openmp.stretch.op != Op::team_barrier) return;
  const Bookkeeping guard(thread);
  leave_barrier(thread, origin, *member, quick_now(thread));
}

void withdraw(Thread& thread) { close(thread); }

Number create_task(Thread& thread, const Origin& origin, std::uint64_t site) {
  const Bookkeeping guard(thread);
  delay_call(origin.caller);
  const std::int64_t time_ns = quick_now(thread);
  const Number task = next_number(thread, site_folds(thread, site, time_ns));
  record(thread, &origin,
         {.op = Op::task_create, .begin_ns = time_ns, .end_ns = time_ns, .object = thread.openmp.task, .value = task},
         folds(task));
  return task;
}

void add_dependence(Thread& thread, Number task, const void* address, bool writes) {
  if (folds(task)) return;
  const Bookkeeping guard(thread);
  const std::int64_t time_ns = thread.clock.latest_ns;
  record(thread, nullptr,
         {.op = writes ? Op::task_writes : Op::task_reads,
          .begin_ns = time_ns,
          .end_ns = time_ns,
          .object = address_of(address),
          .value = task},
         false);
}

Stretch start_task(Thread& thread, Number task) {
  State& state = thread.openmp;
  const Stretch interrupted = state.stretch;
  state.task = task;
  if (interrupted.op == Op::none && folds(task)) return interrupted;
  const Bookkeeping guard(thread);
  const std::int64_t time_ns = quick_now(thread);
  const std::int64_t since_ns = interrupted.op == Op::none ? time_ns : state.since_ns;
  close(thread);
  // A folded task has no record of its creation, which was about when it started.
  const bool is_long = folds(task) && time_ns - since_ns >= long_ns;
  record(thread, nullptr, {.op = Op::task_start, .begin_ns = since_ns, .end_ns = time_ns, .value = task}, folds(task),
         {is_long ? static_cast<std::uint32_t>(task >> 32U) : 0, time_ns});
  return interrupted;
}

void finish_task(Thread& thread, Number resumed_task, Stretch resumed) {
  const Number task = std::exchange(thread.openmp.task, resumed_task);
  if (resumed.op == Op::none && folds(task)) return;
  const Bookkeeping guard(thread);
  const std::int64_t time_ns = quick_now(thread);
  if (!folds(task))
    record(thread, nullptr, {.op = Op::task_end, .begin_ns = time_ns, .end_ns = time_ns, .value = task}, false);
  open(thread, resumed, time_ns);
}

void begin_task_wait(Thread& thread, const Origin& origin, std::uint64_t site) {
  const Bookkeeping guard(thread);
  const std::int64_t time_ns = quick_now(thread);
  open(thread, {Op::task_wait, site_folds(thread, site + 1, time_ns)}, time_ns, &origin);
}

void end_task_wait(Thread& thread, const Origin& origin) {
  if (thread.openmp.stretch.op != Op::task_wait) return;
  const Bookkeeping guard(thread);
  record(thread, &origin, piece_until(thread, quick_now(thread)), thread.openmp.stretch.folds);
  close(thread);
}

}  // namespace culprit::runtime::openmp
