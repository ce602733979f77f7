#pragma once

// Recording one wrapped call, alone or folded with others of its site. None of this touches errno.

#include <algorithm>
#include <cstdint>

#include "runtime/binding/wrapper.hpp"
#include "runtime/files.hpp"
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
  std::uint64_t channel = 0;  ///< Through which data would end its wait, as in files.hpp.
  wire::ObjectKind kind = wire::ObjectKind::memory;
};

/// One call in this many takes the slow path while its site folds.
inline constexpr std::uint32_t sampling_stride = 251;

/// Reading a thread's usage takes two system calls, so this keeps it near 1% of the thread's time.
inline constexpr std::int64_t usage_interval_ns = 250'000;

/// The time between two records of some kind. It is far longer while the launcher is too far behind to take them.
inline std::int64_t sparingly(std::int64_t time_ns) {
  constexpr std::int64_t factor = 256;
  return runtime.arena->is_running_out() ? time_ns * factor : time_ns;
}

inline void refresh_usage(Thread& thread, std::int64_t time_ns) {
  constexpr unsigned most_doublings = 3;
  const std::int64_t since_ns = time_ns - thread.usage_read_ns;
  if (since_ns >= usage_interval_ns && since_ns >= sparingly(usage_interval_ns << std::min(thrift(), most_doublings)))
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

/// Tells whoever waits for an object or a channel that the thread has acted on it.
inline void announce(const Thread& thread, std::uint64_t object, bool shared, std::int64_t time_ns) {
  wire::Rendezvous& place = rendezvous_of(object, shared);
  place.object.store(object, std::memory_order_relaxed);
  place.releaser.store(thread.id, std::memory_order_relaxed);
  place.released_ns.store(time_ns, std::memory_order_release);
}

/// The latest such news.
struct Release {
  std::uint32_t thread = 0;  ///< 0 if there is none.
  std::int64_t time_ns = 0;
};

inline Release last_release(std::uint64_t object, bool shared) {
  const wire::Rendezvous& place = rendezvous_of(object, shared);
  const std::int64_t time_ns = place.released_ns.load(std::memory_order_acquire);
  const std::uint32_t thread = place.releaser.load(std::memory_order_relaxed);
  return place.object.load(std::memory_order_relaxed) == object ? Release{thread, time_ns} : Release();
}

/// Makes the file the object of a call that waits for input.
inline void wait_on(Call& call, const File& file) {
  call.object = file.identity;
  call.channel = file.in;
  call.kind = file.kind;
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
