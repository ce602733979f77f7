#include <pthread.h>

#include <algorithm>

#include "runtime/calls.hpp"

namespace culprit::runtime {
namespace {

constexpr std::uint32_t block_generations = 512;

/// glibc's barrier, as it has been since 2.23.
struct BarrierState {
  std::atomic<std::uint32_t> entered;
  std::atomic<std::uint32_t> released;
  std::uint32_t members;
  std::int32_t shared;
};

/// Run by one member at the start of a block, long before any member needs the answer.
void decide_next_block(wire::Rendezvous& place, std::uint32_t next_block) {
  const std::int64_t time_ns = now();
  const std::int64_t debt_until_ns = std::max(place.barrier_debt_until_ns.load(), time_ns);
  const bool folds = debt_until_ns - time_ns > debt_limit_ns();
  if (!folds) place.barrier_debt_until_ns = debt_until_ns + call_price_ns() * block_generations;
  place.folded_block[next_block % 2] = folds ? next_block : 0;
}

}  // namespace

CULPRIT_WRAP(int, pthread_barrier_wait, pthread_barrier_t* barrier) {
  const auto wait = [=](Call&) { return CULPRIT_REAL(pthread_barrier_wait)(barrier); };
  Call call{Op::barrier, address_of(barrier)};
  Thread* thread = recorder_for(wire::handoffs);
  if (thread == nullptr) return wait(call);

  const Origin origin = CULPRIT_HERE;
  const auto& state = *reinterpret_cast<const BarrierState*>(barrier);
  const std::uint32_t generation = state.released.load(std::memory_order_relaxed) / std::max(state.members, 1U);
  const std::uint32_t block = generation / block_generations;
  call.value = generation;
  call.shared = state.shared != 0;
  wire::Rendezvous& place = rendezvous_of(call.target, call.shared);
  // A barrier that is made anew all the time never leaves its first block, so there its site's budget decides.
  if (block != 0 && phase() == wire::Phase::recording) {
    call.detail =
        place.folded_block[block % 2] == block && !never_folds(origin.caller) ? Detail::folded : Detail::alone;
  }

  const int result = observe(*thread, origin, call, wait);
  if (generation % block_generations == 0 && result == PTHREAD_BARRIER_SERIAL_THREAD) {
    decide_next_block(place, block + 1);
  }
  if ((generation + 1) % block_generations == 0 && call.detail == Detail::folded && thread->id == call.thread_id) {
    const Bookkeeping guard(*thread);
    flush_folds(*thread);
    record_usage(*thread);
  }
  return result;
}

}  // namespace culprit::runtime
