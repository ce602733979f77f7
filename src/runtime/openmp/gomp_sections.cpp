// libgomp's critical sections, locks and ordered sections.

#include "runtime/openmp/wrapper.hpp"

namespace culprit::runtime::openmp {
namespace {

using wire::Guard;

/// Stand-ins for the locks that libgomp keeps to itself. Like its own, they are not 0 while they are held.
struct alignas(64) Shadow {
  int word;
};
constinit Shadow unnamed_critical{};
constinit Shadow atomic_update{};

bool looks_held(const void* lock) { return __atomic_load_n(static_cast<const int*>(lock), __ATOMIC_RELAXED) != 0; }

template <class... Arguments>
[[gnu::always_inline]] inline Word enter(const Entry& entry, Guard guard, std::uint64_t lock, bool may_wait,
                                         Arguments... all) {
  Thread* thread = entry.thread();
  if (thread == nullptr) return entry(all...);
  before_entering(*thread, entry.origin, lock, guard, may_wait);
  entry(all...);
  after_entering(*thread, entry.origin, lock, guard);
  return 0;
}

[[gnu::always_inline]] inline Word leave(const Entry& entry, Guard guard, std::uint64_t lock) {
  if (Thread* thread = entry.thread()) on_leaving(*thread, entry.origin, lock, guard);
  return entry(lock);
}

[[gnu::always_inline]] inline Word enter_hidden(const Entry& entry, Guard guard, Shadow& shadow) {
  enter(entry, guard, address_of(&shadow), looks_held(&shadow));
  __atomic_store_n(&shadow.word, 1, __ATOMIC_RELAXED);
  return 0;
}

[[gnu::always_inline]] inline Word leave_hidden(const Entry& entry, Guard guard, Shadow& shadow) {
  __atomic_store_n(&shadow.word, 0, __ATOMIC_RELAXED);
  return leave(entry, guard, address_of(&shadow));
}

[[gnu::always_inline]] inline Word test(const Entry& entry, void* lock) {
  const Word result = entry(lock);
  Thread* thread = static_cast<int>(result) != 0 ? entry.thread() : nullptr;
  if (thread == nullptr) return result;
  before_entering(*thread, entry.origin, address_of(lock), Guard::lock, false);
  after_entering(*thread, entry.origin, address_of(lock), Guard::lock);
  return result;
}

/// The turn in an ordered loop is a lock of its team's.
std::uint64_t turn() {
  const Thread* thread = this_thread;
  const bool has_team = thread != nullptr && thread->openmp.depth - 1 < deepest_nesting;
  return has_team ? address_of(thread->openmp.members[thread->openmp.depth - 1].region)
                  : address_of(&atomic_update) + 1;
}

template <class... Arguments>
[[gnu::always_inline]] inline Word await_iteration(const Entry& entry, Arguments... all) {
  enter(entry, Guard::ordered, turn(), true, all...);
  if (Thread* thread = entry.thread()) on_leaving(*thread, entry.origin, turn(), Guard::ordered);
  return 0;
}

}  // namespace

// Fortran's nestable lock is a pointer to C's.
#define WRAP_LOCK(kind, suffix, peeks)                                                                     \
  CULPRIT_WRAP_OPENMP(omp_set_##kind##suffix, (void* lock),                                                \
                      enter(entry, Guard::lock, address_of(lock), !(peeks) || looks_held(lock), lock))     \
  CULPRIT_WRAP_OPENMP(omp_unset_##kind##suffix, (void* lock), leave(entry, Guard::lock, address_of(lock))) \
  CULPRIT_WRAP_OPENMP(omp_test_##kind##suffix, (void* lock), test(entry, lock))
// It has an argument for each ordered loop of the nest.
#define WRAP_DOACROSS(name)                                                                                            \
  CULPRIT_WRAP_OPENMP(name,                                                                                            \
                      (Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, \
                       Word m, Word n, Word o, Word p),                                                                \
                      await_iteration(entry, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p))

WRAP_LOCK(lock, , true)
WRAP_LOCK(lock, _, true)
WRAP_LOCK(nest_lock, , true)
WRAP_LOCK(nest_lock, _, false)
CULPRIT_WRAP_OPENMP(GOMP_critical_start, (), enter_hidden(entry, Guard::critical, unnamed_critical))
CULPRIT_WRAP_OPENMP(GOMP_critical_end, (), leave_hidden(entry, Guard::critical, unnamed_critical))
CULPRIT_WRAP_OPENMP(GOMP_atomic_start, (), enter_hidden(entry, Guard::atomic, atomic_update))
CULPRIT_WRAP_OPENMP(GOMP_atomic_end, (), leave_hidden(entry, Guard::atomic, atomic_update))
CULPRIT_WRAP_OPENMP(GOMP_critical_name_start, (void* lock),
                    enter(entry, Guard::critical, address_of(lock), looks_held(lock), lock))
CULPRIT_WRAP_OPENMP(GOMP_critical_name_end, (void* lock), leave(entry, Guard::critical, address_of(lock)))
CULPRIT_WRAP_OPENMP(GOMP_ordered_start, (), enter(entry, Guard::ordered, turn(), true))
CULPRIT_WRAP_OPENMP(GOMP_ordered_end, (), leave(entry, Guard::ordered, turn()))
WRAP_DOACROSS(GOMP_doacross_wait)
WRAP_DOACROSS(GOMP_doacross_ull_wait)

}  // namespace culprit::runtime::openmp
