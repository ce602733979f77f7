// Critical sections, locks and ordered sections. They cannot be tried first, so a taking is contended if it was slow.

#include <utility>

#include "runtime/clock.hpp"
#include "runtime/openmp/events.hpp"
#include "runtime/stacks.hpp"
#include "runtime/threads/holds.hpp"

namespace culprit::runtime::openmp {
namespace {

/// Taking a free lock, even from another core's cache, is faster than this.
constexpr std::int64_t slow_taking_ns = 250;

Call call_on(Op op, std::uint64_t lock, wire::Guard guard) {
  return {.op = op, .target = lock, .value = static_cast<std::uint64_t>(guard), .is_mutex = true};
}

/// Reading the CPU clock can cost the thread its core, so what is due is done before it has the lock. Returns the time.
std::int64_t settle_accounts(Thread& thread) {
  const std::int64_t now_ns = quick_now(thread);
  const std::int64_t read_ns = thread.usage_read_ns;
  flush_due_folds(thread, now_ns);
  refresh_usage(thread, now_ns);
  return thread.usage_read_ns == read_ns ? now_ns : quick_now(thread);
}

}  // namespace

void before_entering(Thread& thread, const Origin& origin, std::uint64_t lock, wire::Guard guard, bool may_wait) {
  State& state = thread.openmp;
  Budget& budget = budget_of(thread, origin.caller, lock);
  state.is_taking = state.stretch.op == Op::none && (may_wait || budget.skips == 0);
  if (!state.is_taking) {
    budget.skips -= budget.skips != 0 ? 1 : 0;
    return;
  }
  thread.muted = wire::system_families;
  const Bookkeeping bookkeeping(thread);
  const std::uint32_t stack_key = known_stack(thread, origin);
  state.taking_since_ns = settle_accounts(thread);
  if (thread.chunk == nullptr) return;
  thread.chunk->pending = {.op = Op::section_enter,
                           .flags = wire::contended,
                           .stack_key = stack_key,
                           .begin_ns = state.taking_since_ns,
                           .caller = origin.caller,
                           .object = lock,
                           .value = static_cast<std::uint64_t>(guard)};
}

void after_entering(Thread& thread, const Origin& origin, std::uint64_t lock, wire::Guard guard) {
  State& state = thread.openmp;
  if (!std::exchange(state.is_taking, false)) return;
  thread.muted = 0;
  if (thread.chunk != nullptr) thread.chunk->pending.op = Op::none;
  Call call = call_on(Op::section_enter, lock, guard);
  if (quick_now(thread) - state.taking_since_ns > slow_taking_ns) call.flags = wire::contended;
  const bool sampled = plan_taking(thread, origin, call, is_sampled(thread, origin.caller, lock));
  if (!sampled && call.flags == 0) return;
  call.begin_ns = state.taking_since_ns;
  begin_call(thread, origin, call);
  end_call(origin, call);
  if (sampled) watch_release(thread, origin, call);
}

void on_leaving(Thread& thread, const Origin& origin, std::uint64_t lock, wire::Guard guard) {
  if (hold_of(thread, lock) == nullptr) return;
  Call call = call_on(Op::section_leave, lock, guard);
  call.detail = end_hold(thread, origin, call);
  begin_call(thread, origin, call);
  end_call(origin, call);
}

}  // namespace culprit::runtime::openmp
