#include <pthread.h>
#include <threads.h>

#include "runtime/calls.hpp"

namespace culprit::runtime {
namespace {

/// The routine is a tail call, so this leaves no frame. That also lets it stand in for a C11 routine, which returns
/// int.
void* enter_thread(void* slot) {
  Thread& thread = *static_cast<Thread*>(slot);
  start_thread(thread);
  return thread.routine(thread.argument);
}

std::uint64_t stack_bytes(const pthread_attr_t* attributes) {
  pthread_attr_t defaults;
  if (attributes == nullptr) pthread_attr_init(&defaults);
  std::size_t bytes = 0;
  pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &bytes);
  return bytes;
}

template <class Create>
[[gnu::always_inline]] inline int create(const Origin& origin, const pthread_attr_t* attributes,
                                         void* (*routine)(void*), void* argument, Create real) {
  set_up();  // Go's start-up code passes neither of the other places that call it.
  Thread* creator = recorder_for(wire::all_families);
  Thread* slot = creator != nullptr ? take_slot() : nullptr;
  if (slot == nullptr) return real(routine, argument);
  slot->routine = routine;
  slot->argument = argument;
  slot->creator = creator->id;
  if ((creator->muted & wire::mpi) != 0) slot->muted = creator->muted;
  slot->stack_bytes = stack_bytes(attributes);
  slot->ticket = ++runtime.process->tickets;
  const int result =
      observe(wire::lifetimes, origin, {.op = Op::thread_create, .value = slot->ticket, .detail = Detail::alone},
              [&](Call& call) { return failed_unless_zero(call, real(enter_thread, slot)); });
  if (result != 0) leave_slot(*slot);
  return result;
}

template <class Join>
[[gnu::always_inline]] inline int join(const Origin& origin, pthread_t thread, Join real) {
  return observe(wire::lifetimes, origin, {.op = Op::thread_join, .value = thread, .detail = Detail::alone},
                 [&](Call& call) { return failed_unless_zero(call, real()); });
}

}  // namespace

CULPRIT_WRAP(int, pthread_create, pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
             void* argument) {
  return create(CULPRIT_HERE, attributes, routine, argument, [=](void* (*entry)(void*), void* data) {
    return CULPRIT_REAL(pthread_create)(thread, attributes, entry, data);
  });
}

CULPRIT_WRAP(int, thrd_create, thrd_t* thread, void* (*routine)(void*), void* argument) {
  return create(CULPRIT_HERE, nullptr, routine, argument,
                [=](void* (*entry)(void*), void* data) { return CULPRIT_REAL(thrd_create)(thread, entry, data); });
}

CULPRIT_WRAP(int, pthread_join, pthread_t thread, void** result) {
  return join(CULPRIT_HERE, thread, [=] { return CULPRIT_REAL(pthread_join)(thread, result); });
}

CULPRIT_WRAP(int, pthread_timedjoin_np, pthread_t thread, void** result, const timespec* until) {
  return join(CULPRIT_HERE, thread, [=] { return CULPRIT_REAL(pthread_timedjoin_np)(thread, result, until); });
}

CULPRIT_WRAP(int, pthread_clockjoin_np, pthread_t thread, void** result, clockid_t clock, const timespec* until) {
  return join(CULPRIT_HERE, thread, [=] { return CULPRIT_REAL(pthread_clockjoin_np)(thread, result, clock, until); });
}

CULPRIT_WRAP(int, thrd_join, thrd_t thread, int* result) {
  return join(CULPRIT_HERE, thread, [=] { return CULPRIT_REAL(thrd_join)(thread, result); });
}

}  // namespace culprit::runtime
