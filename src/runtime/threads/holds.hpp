#pragma once

// Which takings and releases of a lock are recorded, and how long the folded holds last.

#include "runtime/calls.hpp"

namespace culprit::runtime {

inline constexpr std::uint32_t release_stride = 16;

/// Whether this taking is one that looks at its site's budget.
inline bool is_sampled(Thread& thread, std::uint64_t caller, std::uint64_t lock) {
  Budget& budget = budget_of(thread, caller, lock);
  if (budget.skips == 0) return true;
  --budget.skips;
  return false;
}

inline Hold* hold_of(Thread& thread, std::uint64_t lock) {
  for (std::uint8_t i = 0; i < thread.hold_count; ++i) {
    if (thread.holds[i].lock == lock) return &thread.holds[i];
  }
  return nullptr;
}

/// Whatever is done before a release lengthens the hold, so at a folding site only a sample of them is looked at.
inline bool needs_a_look(Thread* thread, std::uint64_t lock) {
  return thread != nullptr && (hold_of(*thread, lock) != nullptr || ++thread->unwatched_releases % release_stride == 0);
}

/// A site's first contention gives it a fresh budget. True if this is the first.
inline bool note_contention(Budget& budget) {
  if (budget.was_contended) return false;
  budget = {.was_contended = true};
  return true;
}

/// Decides how a taking is recorded, and says whether its release must be watched.
bool plan_taking(Thread& thread, const Origin& origin, Call& call, bool sampled);
void watch_release(Thread& thread, const Origin& origin, const Call& taking);

/// Decides how a release is recorded, and adds a timed hold to its fold.
Detail end_hold(Thread& thread, const Origin& origin, Call& call);

}  // namespace culprit::runtime
