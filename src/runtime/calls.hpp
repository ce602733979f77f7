#pragma once

// Recording one wrapped call, alone or folded with others of its site. None of this touches errno.

#include <algorithm>
#include <cstdint>

#include "runtime/binding/wrapper.hpp"
#include "runtime/process.hpp"
#include "runtime/x86_64.hpp"

namespace culprit::runtime {

using wire::Op;

enum class Detail : std::uint8_t { by_budget, alone, folded };

struct Call {
  Op op = Op::none;
  std::uint64_t target = 0;  ///< An address, or a descriptor.
  std::uint64_t value = 0;
  std::uint16_t flags = 0;
  std::uint32_t peer = 0;
  Detail detail = Detail::by_budget;
  /// A mutex knows its own holder and waiters, so it needs no rendezvous, which would be a second contended cache line.
  bool is_mutex = false;
  bool shared = false;       ///< Between processes.
  std::uint32_t weight = 1;  ///< For a folded call that stands for several.

  // Set by begin_call.
  std::uint32_t thread_id = 0;
  std::uint32_t stack_key = 0;
  std::uint64_t object = 0;
  std::int64_t begin_ns = 0;
};

/// One call in this many takes the slow path while its site folds.
inline constexpr std::uint32_t sampling_stride = 251;

/// Reading a thread's usage takes two system calls, so this keeps it near 1% of the thread's time.
inline constexpr std::int64_t usage_interval_ns = 250'000;

inline void refresh_usage(Thread& thread, std::int64_t time_ns) {
  constexpr unsigned most_doublings = 3;
  const std::int64_t since_ns = time_ns - thread.usage_read_ns;
  if (since_ns >= usage_interval_ns && since_ns >= usage_interval_ns << std::min(thrift(), most_doublings))
    record_usage(thread);
}

/// A budget is a debt that time pays off. One call that is recorded singly adds this much.
inline std::int64_t call_price_ns() {
  return std::int64_t{1'000'000'000} / runtime.arena->plan.calls_per_s << thrift();
}

/// Past this debt, calls fold.
inline std::int64_t debt_limit_ns() {
  const wire::Plan& plan = runtime.arena->plan;
  return runtime.arena->is_running_out() ? -1 : std::int64_t{1'000'000'000} / plan.calls_per_s * plan.burst_calls;
}

template <class T>
std::uint64_t address_of(T* object) {
  return reinterpret_cast<std::uint64_t>(object);
}

inline Budget& budget_of(Thread& thread, std::uint64_t caller, std::uint64_t target) {
  return thread.budgets[(caller ^ target << 7U) * 0x9E3779B97F4A7C15 >> 58U];
}

inline wire::Rendezvous& rendezvous_of(std::uint64_t object, bool shared = false) {
  const std::uint64_t salt = shared ? 0 : runtime.last_process_id;
  auto& all = runtime.arena->rendezvous;
  return all[((object + salt) * 0x9E3779B97F4A7C15 >> 32U) * all.size() >> 32U];
}

/// Whether the plan names this site.
bool never_folds(std::uint64_t caller);

/// Charges a call to its site's budget, at the price of `calls`, and says whether it is recorded alone or folded.
Detail charge_budget(Thread& thread, std::uint64_t caller, std::uint64_t target, std::int64_t time_ns, int calls = 1);

void begin_call(Thread& thread, const Origin& origin, Call& call);
void end_call(const Origin& origin, Call& call);

/// The sums for this call's site and object, opened if need be.
wire::CallRecord& fold_for(Thread& thread, const Origin& origin, const Call& call);
/// Records them if they are open, and closes them.
void flush_sums(Thread& thread, wire::CallRecord& sums);
void flush_folds(Thread& thread);
void flush_due_folds(Thread& thread, std::int64_t time_ns);

/// Records the call that a cancelled thread never returned from.
void abandon_pending_call(Thread& thread);

/// Runs `real(call)`, which makes the real call and notes its outcome in `call`, and records it.
///
/// It must stay a frame of its own: the launcher takes a sample with two frames of this library to be inside a
/// timed call. The thread is not busy during `real`, which may never return.
template <class Real>
[[gnu::noinline]] auto observe(Thread& thread, const Origin& origin, Call& call, Real real) {
  begin_call(thread, origin, call);
  const auto result = real(call);
  end_call(origin, call);
  return result;
}

template <class Real>
[[gnu::always_inline]] inline auto observe(wire::Family family, const Origin& origin, Call call, Real real) {
  Thread* thread = recorder_for(family);
  return thread == nullptr ? real(call) : observe(*thread, origin, call, real);
}

/// Notes that the call got nothing if `result` is not 0, and returns it.
inline int failed_unless_zero(Call& call, int result) {
  if (result != 0) call.flags |= wire::failed;
  return result;
}

/// For a call that is cheap unless someone waits: while its site folds, only one in `sampling_stride` is timed.
template <class Real>
[[gnu::always_inline]] inline auto observe_cheap(const Origin& origin, Op op, std::uint64_t object, bool may_be_slow,
                                                 Real real, std::uint16_t flags = 0) {
  Call call{op, object, 0, flags};
  Thread* thread = recorder_for(wire::handoffs);
  if (thread == nullptr) return real(call);
  Budget& budget = budget_of(*thread, origin.caller, object);
  if (!may_be_slow && budget.folding) {
    if (budget.skips-- != 0) return real(call);
    budget.skips = sampling_stride - 1;
    const Bookkeeping guard(*thread);
    call.begin_ns = now();
    fold_for(*thread, origin, call).count += sampling_stride - 1;
  }
  return observe(*thread, origin, call, real);
}

inline bool has_waiters(std::uint64_t object) {
  return runtime.arena != nullptr && rendezvous_of(object).waiters.load(std::memory_order_relaxed) != 0;
}

}  // namespace culprit::runtime
