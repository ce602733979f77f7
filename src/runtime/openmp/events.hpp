#pragma once

// Recording OpenMP. libgomp's functions are wrapped (gomp_*.cpp), while LLVM's and Intel's libraries report through
// OMPT (ompt.cpp). Both lead to the events here, which keep each thread's state (state.hpp).
//
// What happens to a thread in OpenMP, whichever library reports it. `site` is the address of the construct in the
// program, and `origin` is where the runtime was entered.

#include "runtime/calls.hpp"

namespace culprit::runtime::openmp {

using wire::Construct;

extern constinit std::atomic<bool> ompt_is_active;

inline Thread* recorder() { return recorder_for(wire::openmp); }

/// Null if it is nested too deeply. Either way the master calls `join` at its end.
Region* fork(Thread& thread, const Origin& origin, std::uint64_t site, Construct construct);
void begin_master_share(Thread& thread);
void begin_worker_share(Thread& thread, Region* region);
void join(Thread& thread, const Origin& origin);

void note_construct(Thread& thread, Construct construct);

/// At a barrier. A worker never departs from its region's last: that lasts until its next share begins.
void arrive(Thread& thread, const Origin* origin);
void depart(Thread& thread, const Origin& origin);
/// The thread turns out not to be at the barrier yet.
void withdraw(Thread& thread);

Number create_task(Thread& thread, const Origin& origin, std::uint64_t site);
void add_dependence(Thread& thread, Number task, const void* address, bool writes);

/// Returns the stretch that the task interrupts, to be passed to `finish_task`.
Stretch start_task(Thread& thread, Number task);
void finish_task(Thread& thread, Number resumed_task, Stretch resumed);

void begin_task_wait(Thread& thread, const Origin& origin, std::uint64_t site);
void end_task_wait(Thread& thread, const Origin& origin);

// Critical sections, locks and ordered sections. `may_wait` is false where the lock is known to be free.
void before_entering(Thread& thread, const Origin& origin, std::uint64_t lock, wire::Guard guard, bool may_wait);
void after_entering(Thread& thread, const Origin& origin, std::uint64_t lock, wire::Guard guard);
void on_leaving(Thread& thread, const Origin& origin, std::uint64_t lock, wire::Guard guard);

}  // namespace culprit::runtime::openmp
