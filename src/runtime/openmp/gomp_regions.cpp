// libgomp has no OMPT, so its regions, barriers and work-sharing constructs are wrapped.

#include <utility>

#include "runtime/openmp/wrapper.hpp"

namespace culprit::runtime::openmp {
namespace {

using Body = void (*)(void*);

/// Stands in for the outlined function, whose return is the arrival at the region's last barrier.
void run_share(void* context) {
  auto* region = static_cast<Region*>(context);
  const Body body = region->body;
  void* const data = region->data;
  if (Thread* thread = recorder()) {
    if (region->number >> 32U == thread->id) {
      begin_master_share(*thread);
    } else {
      begin_worker_share(*thread, region);
    }
  }
  body(data);
  if (Thread* thread = recorder()) arrive(*thread, nullptr);
}

/// Replaces the body and its data, unless the region goes unrecorded.
void begin_region(Thread& thread, const Entry& entry, Construct construct, Body& body, void*& data) {
  Region* region = fork(thread, entry.at(body), entry.origin.caller, construct);
  if (region == nullptr) return;
  region->body = std::exchange(body, run_share);
  region->data = std::exchange(data, region);
}

template <class... Rest>
[[gnu::always_inline]] inline Word run_region(const Entry& entry, Construct construct, bool has_reductions, Body body,
                                              void* data, Rest... rest) {
  Thread* thread = entry.thread();
  if (thread == nullptr) return entry(body, data, rest...);
  void* const first_word = has_reductions ? *static_cast<void**>(data) : nullptr;
  const Origin origin = entry.at(body);
  begin_region(*thread, entry, construct, body, data);
  if (body == run_share) static_cast<Region*>(data)->first_word = first_word;
  const Word result = entry(body, data, rest...);
  if ((thread = recorder()) != nullptr) join(*thread, origin);
  return result;
}

/// Before GCC 4.9, the caller ran the master's share itself and then called GOMP_parallel_end.
template <class... Rest>
[[gnu::always_inline]] inline Word start_region(const Entry& entry, Construct construct, Body body, void* data,
                                                Rest... rest) {
  Thread* thread = entry.thread();
  if (thread != nullptr) begin_region(*thread, entry, construct, body, data);
  entry(body, data, rest...);
  if (thread != nullptr) begin_master_share(*thread);
  return 0;
}

template <class... Arguments>
[[gnu::always_inline]] inline Word meet(const Entry& entry, void (*leave)(Thread&, const Origin&), Arguments... all) {
  if (Thread* thread = entry.thread()) arrive(*thread, &entry.origin);
  const Word result = entry(all...);
  if (Thread* thread = entry.thread()) leave(*thread, entry.origin);
  return result;
}

/// All but the thread that runs the section wait in this call, for the barrier that it reaches in GOMP_single_copy_end.
[[gnu::always_inline]] inline Word start_copying_single(const Entry& entry) {
  Thread* thread = entry.thread();
  if (thread == nullptr) return entry();
  note_construct(*thread, Construct::single);
  arrive(*thread, &entry.origin);
  const Word data = entry();
  if (data != 0) {
    depart(*thread, entry.origin);
  } else {
    withdraw(*thread);
  }
  return data;
}

template <class... Arguments>
[[gnu::always_inline]] inline Word share_work(const Entry& entry, Construct construct, Arguments... all) {
  if (Thread* thread = recorder()) note_construct(*thread, construct);
  return entry(all...);
}

/// GCC's numbering, in the entry points that take the schedule as an argument.
Construct gcc_schedule(Word schedule) {
  constexpr std::array constructs{Construct::runtime, Construct::fixed, Construct::dynamic, Construct::guided};
  return (schedule & 0xFFU) < constructs.size() ? constructs[schedule & 0xFFU] : Construct::runtime;
}

/// LLVM's, in which an ordered loop's is 32 more.
Construct llvm_schedule(Word schedule) {
  switch (schedule & 0x1FU) {
    case 1:
    case 2: return Construct::fixed;
    case 3: return Construct::dynamic;
    case 5: return Construct::runtime;
    default: return Construct::guided;
  }
}

}  // namespace

// These pass on as many arguments as the longest form has. The rest are read from the caller's frame and never used.
#define REGION_PARAMETERS (Body body, void* data, Word a, Word b, Word c, Word d, Word e, Word f)
#define WRAP_REGION(name, construct, has_reductions) \
  CULPRIT_WRAP_OPENMP(name, REGION_PARAMETERS,       \
                      run_region(entry, Construct::construct, has_reductions, body, data, a, b, c, d, e, f))
#define WRAP_OLD_REGION(name, construct) \
  CULPRIT_WRAP_OPENMP(name, REGION_PARAMETERS, start_region(entry, Construct::construct, body, data, a, b, c, d, e, f))
#define WRAP_WORK(name, construct)                                                                            \
  CULPRIT_WRAP_OPENMP(name, (Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j), \
                      share_work(entry, construct, a, b, c, d, e, f, g, h, i, j))
#define WRAP_LOOPS(schedule, construct)                         \
  WRAP_WORK(GOMP_loop_##schedule##_start, Construct::construct) \
  WRAP_WORK(GOMP_loop_ull_##schedule##_start, Construct::construct)
#define WRAP_BARRIER(name) CULPRIT_WRAP_OPENMP(name, (Word a), meet(entry, depart, a))

WRAP_REGION(GOMP_parallel, fixed, false)
WRAP_REGION(GOMP_parallel_reductions, fixed, true)
WRAP_REGION(GOMP_parallel_sections, sections, false)
WRAP_REGION(GOMP_parallel_loop_static, fixed, false)
WRAP_REGION(GOMP_parallel_loop_dynamic, dynamic, false)
WRAP_REGION(GOMP_parallel_loop_guided, guided, false)
WRAP_REGION(GOMP_parallel_loop_runtime, runtime, false)
WRAP_REGION(GOMP_parallel_loop_nonmonotonic_dynamic, dynamic, false)
WRAP_REGION(GOMP_parallel_loop_nonmonotonic_guided, guided, false)
WRAP_REGION(GOMP_parallel_loop_nonmonotonic_runtime, runtime, false)
WRAP_REGION(GOMP_parallel_loop_maybe_nonmonotonic_runtime, runtime, false)
WRAP_OLD_REGION(GOMP_parallel_start, fixed)
WRAP_OLD_REGION(GOMP_parallel_sections_start, sections)
WRAP_OLD_REGION(GOMP_parallel_loop_static_start, fixed)
WRAP_OLD_REGION(GOMP_parallel_loop_dynamic_start, dynamic)
WRAP_OLD_REGION(GOMP_parallel_loop_guided_start, guided)
WRAP_OLD_REGION(GOMP_parallel_loop_runtime_start, runtime)
CULPRIT_WRAP_OPENMP(GOMP_parallel_end, (), meet(entry, join))

WRAP_BARRIER(GOMP_barrier)
WRAP_BARRIER(GOMP_barrier_cancel)
WRAP_BARRIER(GOMP_loop_end)
WRAP_BARRIER(GOMP_loop_end_cancel)
WRAP_BARRIER(GOMP_sections_end)
WRAP_BARRIER(GOMP_sections_end_cancel)
WRAP_BARRIER(GOMP_single_copy_end)
CULPRIT_WRAP_OPENMP(GOMP_single_copy_start, (), start_copying_single(entry))

WRAP_LOOPS(dynamic, dynamic)
WRAP_LOOPS(guided, guided)
WRAP_LOOPS(runtime, runtime)
WRAP_LOOPS(nonmonotonic_dynamic, dynamic)
WRAP_LOOPS(nonmonotonic_guided, guided)
WRAP_LOOPS(nonmonotonic_runtime, runtime)
WRAP_LOOPS(maybe_nonmonotonic_runtime, runtime)
WRAP_LOOPS(ordered_dynamic, dynamic)
WRAP_LOOPS(ordered_guided, guided)
WRAP_LOOPS(ordered_runtime, runtime)
WRAP_LOOPS(doacross_dynamic, dynamic)
WRAP_LOOPS(doacross_guided, guided)
WRAP_LOOPS(doacross_runtime, runtime)
WRAP_WORK(GOMP_loop_start, gcc_schedule(d))
WRAP_WORK(GOMP_loop_ordered_start, gcc_schedule(d))
WRAP_WORK(GOMP_loop_doacross_start, gcc_schedule(c))
WRAP_WORK(GOMP_loop_ull_start, gcc_schedule(e))
WRAP_WORK(GOMP_loop_ull_ordered_start, gcc_schedule(e))
WRAP_WORK(GOMP_loop_ull_doacross_start, gcc_schedule(c))
WRAP_WORK(GOMP_sections_start, Construct::sections)
WRAP_WORK(GOMP_sections2_start, Construct::sections)
WRAP_WORK(GOMP_single_start, Construct::single)

// OMPT did not tell a loop's schedule before OpenMP 5.2.
WRAP_WORK(__kmpc_dispatch_init_4, llvm_schedule(c))
WRAP_WORK(__kmpc_dispatch_init_4u, llvm_schedule(c))
WRAP_WORK(__kmpc_dispatch_init_8, llvm_schedule(c))
WRAP_WORK(__kmpc_dispatch_init_8u, llvm_schedule(c))

}  // namespace culprit::runtime::openmp
