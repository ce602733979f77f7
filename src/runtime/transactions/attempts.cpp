#include "runtime/transactions/attempts.hpp"

#include <bit>
#include <cstring>
#include <utility>

#include "runtime/chunks.hpp"
#include "runtime/stacks.hpp"

namespace culprit::runtime::transactions {
namespace {

/// More time than this between two attempts was spent on something else. Trying a lock needs no preparation.
constexpr std::int64_t longest_gap_ns = 100'000;
constexpr std::int64_t longest_spin_gap_ns = 2000;
constexpr std::int64_t long_ns = 1'000'000;
constexpr std::int64_t longest_run_ns = 5'000'000'000;

std::int64_t gap_for(const wire::CallRecord& run) {
  return wire::system_of(run.flags) == System::try_lock ? longest_spin_gap_ns : longest_gap_ns;
}

/// On its own, or past its site's budget as a part of sums.
void record(Thread& thread, const wire::CallRecord& one) {
  if (phase() != wire::Phase::recording) return;
  const std::int64_t length_ns = one.end_ns - one.begin_ns;
  if (length_ns >= long_ns || charge_budget(thread, one.caller, one.object, one.end_ns) == Detail::alone) {
    append(thread, one);
    return refresh_usage(thread, one.end_ns);
  }
  wire::CallRecord& sums = thread.transactions.sums[one.op == Op::hold ? 1 : 0];
  if (sums.object != one.object || one.end_ns - sums.begin_ns > runtime.arena->plan.fold_ns) {
    flush_sums(thread, sums);
    refresh_usage(thread, one.end_ns);
  }
  if (sums.op == Op::none) {
    sums = one;
    sums.flags |= wire::folded;
    sums.value = sums.count = sums.held_ns = sums.lag_ns = 0;
  }
  sums.end_ns = one.end_ns;
  ++sums.count;
  sums.value += one.value;
  sums.held_ns += one.op == Op::hold ? length_ns : one.held_ns;
  if (one.op != Op::hold) sums.lag_ns = sums.inside_ns += length_ns;
  if (one.peer != 0) sums.peer = one.peer;
}

void record_run(Thread& thread) {
  wire::CallRecord& run = thread.transactions.run;
  if (run.op == Op::none) return;
  run.lag_ns = run.end_ns - run.begin_ns;
  record(thread, run);
  run.op = Op::none;
}

}  // namespace

void lose(Thread& thread, const Origin& origin, const Loss& loss) {
  const Bookkeeping guard(thread);
  wire::CallRecord& run = thread.transactions.run;
  thread.transactions.quiet = 0;
  if (run.object != loss.object || loss.from_ns - run.end_ns > gap_for(run) ||
      loss.to_ns - run.begin_ns > longest_run_ns)
    record_run(thread);
  if (run.op == Op::none) {
    run = {.op = Op::lost_attempts,
           .flags = wire::flags_for(loss.system),
           .stack_key = known_stack(thread, origin),
           .begin_ns = loss.from_ns,
           .caller = origin.caller,
           .object = loss.object,
           .count = 1};
  }
  run.begin_ns = std::min(run.begin_ns, loss.from_ns);
  run.end_ns = loss.to_ns;
  run.value += std::bit_cast<std::uint64_t>(loss.retries);
  run.held_ns += loss.undone_ns;
  const wire::Rendezvous& place = rendezvous_of(loss.object, true);
  const std::uint32_t holder = loss.holder != 0 || place.object.load(std::memory_order_relaxed) != loss.object
                                   ? loss.holder
                                   : place.releaser.load(std::memory_order_relaxed);
  if (holder != 0 && holder != thread.id) run.peer = holder;
}

bool is_backing_off(Thread& thread) {
  const wire::CallRecord& run = thread.transactions.run;
  const State& state = thread.transactions;
  // A pause inside the next attempt is that attempt's own.
  const bool has_restarted = std::ranges::any_of(
      state.open, [&](const Open& open) { return open.object == run.object && open.begin_ns >= run.end_ns; });
  return run.op != Op::none && !has_restarted && quick_now(thread) - run.end_ns <= longest_gap_ns / 5;
}

void end_run(Thread& thread) {
  if (thread.transactions.run.op == Op::none) return;
  const Bookkeeping guard(thread);
  record_run(thread);
}

void succeed(Thread& thread) {
  wire::CallRecord& run = thread.transactions.run;
  if (const std::int64_t now_ns = quick_now(thread); now_ns - run.end_ns <= gap_for(run)) run.end_ns = now_ns;
  end_run(thread);
}

Open* find_open(Thread& thread, std::uint64_t handle) {
  for (Open& open : thread.transactions.open) {
    if (open.object != 0 && open.handle == handle) return &open;
  }
  return nullptr;
}

Open& add_open(Thread& thread, const Open& open) {
  auto& all = thread.transactions.open;
  // If all are in use, the oldest has probably ended unseen.
  Open* place = find_open(thread, open.handle);
  return *(place != nullptr ? place : std::ranges::min_element(all, {}, [](const Open& one) {
    return one.object == 0 ? -1 : one.begin_ns;
  })) = open;
}

void announce(const Thread& thread, std::uint64_t object) {
  wire::Rendezvous& place = rendezvous_of(object, true);
  if (place.releaser.load(std::memory_order_relaxed) == thread.id &&
      place.object.load(std::memory_order_relaxed) == object)
    return;
  place.object.store(object, std::memory_order_relaxed);
  place.releaser.store(thread.id, std::memory_order_relaxed);
}

void commit(Thread& thread, const Origin& origin, System system, Open& open, std::int64_t end_ns) {
  const Open held = std::exchange(open, {});
  end_run(thread);
  if (held.begin_ns == 0 || (held.only_reads && end_ns - held.begin_ns < long_ns)) return;
  const Bookkeeping guard(thread);
  // A long one may be holding others up, even if it never fails itself.
  if (end_ns - held.begin_ns > longest_gap_ns / 10) thread.transactions.quiet = 0;
  const auto flags = static_cast<std::uint16_t>(wire::flags_for(system) | (held.only_reads ? wire::only_reads : 0));
  record(thread, {.op = Op::hold,
                  .flags = flags,
                  .stack_key = known_stack(thread, origin),
                  .begin_ns = held.begin_ns,
                  .end_ns = end_ns,
                  .caller = origin.caller,
                  .object = held.object,
                  .count = 1});
}

std::uint64_t object_named(Thread& thread, const char* name) {
  const std::size_t length = strnlen(name, 255);
  const std::uint64_t identity = wire::hash_text(name, length) >> 3U | 1U;
  if (runtime.process->needs_naming(identity)) {
    const Bookkeeping guard(thread);
    std::array<char, 256> text{};
    copy_bytes(text.data(), name, length);
    append(thread, wire::FileRecord{identity, 0, wire::ObjectKind::file}, text.data(), length + 1);
  }
  return identity;
}

void flush(Thread& thread) {
  record_run(thread);
  for (wire::CallRecord& sums : thread.transactions.sums) flush_sums(thread, sums);
}

}  // namespace culprit::runtime::transactions
