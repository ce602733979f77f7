#include "runtime/threads/holds.hpp"

#include <algorithm>
#include <utility>

namespace culprit::runtime {
namespace {

/// A hold this long at a folding site was pre-empted, and would swamp the estimate from a sample of holds.
constexpr std::int64_t longest_timed_hold_ns = 1'000'000;

/// In calls. A hold is two records, and their cost falls inside it, where it lengthens the very waits being measured.
constexpr int price_of_a_hold = 4;
/// Where nobody has waited yet, a hold explains nothing.
constexpr int price_of_a_quiet_hold = 64;

}  // namespace

bool plan_taking(Thread& thread, const Origin& origin, Call& call, bool sampled) {
  Budget& budget = budget_of(thread, origin.caller, call.target);
  if ((call.flags & wire::contended) != 0) sampled |= note_contention(budget);
  call.detail = Detail::folded;
  if (!sampled) return false;
  const Bookkeeping guard(thread);
  call.begin_ns = now();
  call.detail = charge_budget(thread, origin.caller, call.target, call.begin_ns,
                              budget.was_contended ? price_of_a_hold : price_of_a_quiet_hold);
  budget.skips = call.detail == Detail::folded ? sampling_stride - 1 : 0;
  return true;
}

void watch_release(Thread& thread, const Origin& origin, const Call& taking) {
  const Bookkeeping guard(thread);
  if (thread.hold_count == thread.holds.size()) {  // The oldest was probably released by another thread.
    std::shift_left(thread.holds.begin(), thread.holds.end(), 1);
    --thread.hold_count;
  }
  thread.holds[thread.hold_count++] = {taking.target, &budget_of(thread, origin.caller, taking.target),
                                       taking.detail == Detail::alone ? 0 : now()};
}

Detail end_hold(Thread& thread, const Origin& origin, Call& call) {
  const Bookkeeping guard(thread);
  Hold* const hold = hold_of(thread, call.target);
  if (hold == nullptr) {
    ++thread.counted_releases;
    call.weight = release_stride;
    return Detail::folded;
  }
  const std::int64_t from_ns = hold->timed_from_ns;
  std::copy(hold + 1, thread.holds.data() + thread.hold_count, hold);
  --thread.hold_count;
  if (from_ns == 0) return Detail::alone;
  call.begin_ns = now();
  const std::int64_t held_ns = call.begin_ns - from_ns - (now() - call.begin_ns);
  wire::CallRecord& sums = fold_for(thread, origin, call);
  sums.count += sampling_stride - 1 - std::min(std::exchange(thread.counted_releases, 0), sampling_stride - 1);
  if (held_ns > 0 && held_ns < longest_timed_hold_ns) sums.held_ns += held_ns * sampling_stride;
  return Detail::folded;
}

}  // namespace culprit::runtime
