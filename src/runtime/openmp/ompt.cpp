// LLVM's libomp, and Intel's, report through OMPT.

#include <dlfcn.h>
#include <omp-tools.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/openmp/events.hpp"

namespace culprit::runtime::openmp {
namespace {

// A task's data holds its number, and in the top bits the stretch that it was in when another task interrupted it.
constexpr unsigned op_shift = 56;
constexpr std::uint64_t stretch_folds = std::uint64_t{1} << 55U;

constexpr int taskwait_complete = 8;

/// libomp 14 aborts at a later taskwait with a depend clause if an implicit task's data is ever set.
std::uint64_t& data_of(Thread& thread, ompt_data_t& data) {
  return data.value != 0 ? data.value : thread.openmp.implicit_tasks[std::min(thread.openmp.depth, deepest_nesting)];
}

Number number_in(std::uint64_t data) { return data % stretch_folds; }

Stretch stretch_in(std::uint64_t data) { return {static_cast<Op>(data >> op_shift), (data & stretch_folds) != 0}; }

/// In a region's data in place of a Region: it is not recorded.
constexpr std::uint64_t left_out = 1;

/// libomp runs each team of a league in a region of its own making, which has no site and never has a second thread.
bool is_teams_frame(const Thread& thread, const void* site) {
  return site == nullptr && thread.openmp.depth > 0 && thread.openmp.depth == thread.openmp.league_depth;
}

void on_parallel_begin(ompt_data_t* /*task*/, const ompt_frame_t* /*frame*/, ompt_data_t* parallel,
                       unsigned /*threads*/, int flags, const void* site) {
  Thread* thread = recorder();
  const Construct construct = (flags & ompt_parallel_league) != 0 ? Construct::teams : Construct::fixed;
  if (thread != nullptr && construct != Construct::teams && is_teams_frame(*thread, site)) {
    parallel->value = left_out;
    return;
  }
  parallel->ptr = thread != nullptr ? fork(*thread, CULPRIT_HERE, address_of(site), construct) : nullptr;
}

void on_parallel_end(ompt_data_t* parallel, ompt_data_t* /*task*/, int flags, const void* /*site*/) {
  Thread* thread = parallel == nullptr || parallel->value != left_out ? recorder() : nullptr;
  if (thread == nullptr) return;
  join(*thread, CULPRIT_HERE);
  if ((flags & ompt_parallel_league) != 0) thread->openmp.league_depth = 0;
}

void on_implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t* parallel, ompt_data_t* task, unsigned /*threads*/,
                      unsigned index, int flags) {
  Thread* thread = recorder();
  if (thread == nullptr || endpoint != ompt_scope_begin || parallel == nullptr || parallel->value == left_out) return;
  // A program's first task is initial and in no region. Each team of a league begins with one too.
  const bool is_initial = (flags & ompt_task_initial) != 0;
  if (index == 0 || (is_initial && parallel->ptr == nullptr)) {
    begin_master_share(*thread);
  } else {
    begin_worker_share(*thread, static_cast<Region*>(parallel->ptr));
    thread->openmp.league_depth = 0;
  }
  if (is_initial && parallel->ptr != nullptr) thread->openmp.league_depth = thread->openmp.depth;
  if (task != nullptr && task->value == 0) data_of(*thread, *task) = thread->openmp.task;
}

void on_wait(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t* parallel, ompt_data_t* /*task*/,
             const void* site) {
  Thread* thread = recorder();
  if (thread == nullptr || kind == ompt_sync_region_reduction) return;
  const Origin origin = CULPRIT_HERE;
  const bool is_begin = endpoint == ompt_scope_begin;
  if (kind == ompt_sync_region_taskwait || kind == ompt_sync_region_taskgroup)
    return is_begin ? begin_task_wait(*thread, origin, address_of(site)) : end_task_wait(*thread, origin);
  if (is_begin) return arrive(*thread, &origin);
  if (parallel != nullptr) depart(*thread, origin);  // The end of a region's last barrier names no region.
}

void on_work(ompt_work_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t* /*parallel*/, ompt_data_t* /*task*/,
             std::uint64_t /*count*/, const void* /*site*/) {
  Thread* thread = endpoint == ompt_scope_begin ? recorder() : nullptr;
  if (thread == nullptr) return;
  if (kind == ompt_work_sections) note_construct(*thread, Construct::sections);
  if (kind == ompt_work_single_executor || kind == ompt_work_single_other) note_construct(*thread, Construct::single);
}

void on_task_create(ompt_data_t* /*parent*/, const ompt_frame_t* /*frame*/, ompt_data_t* task, int flags,
                    int /*has_dependences*/, const void* site) {
  Thread* thread = recorder();
  if (thread == nullptr) return;
  if ((flags & ompt_task_explicit) != 0) task->value = create_task(*thread, CULPRIT_HERE, address_of(site));
  if ((flags & ompt_task_taskwait) != 0) begin_task_wait(*thread, CULPRIT_HERE, address_of(site));
}

void on_dependences(ompt_data_t* task, const ompt_dependence_t* dependences, int count) {
  Thread* thread = task != nullptr && task->value != 0 ? recorder() : nullptr;
  for (int i = 0; thread != nullptr && i < count; ++i) {
    const ompt_dependence_type_t type = dependences[i].dependence_type;
    if (type == ompt_dependence_type_source || type == ompt_dependence_type_sink) continue;
    add_dependence(*thread, number_in(task->value), dependences[i].variable.ptr, type != ompt_dependence_type_in);
  }
}

void on_task_schedule(ompt_data_t* prior, ompt_task_status_t status, ompt_data_t* next) {
  Thread* thread = recorder();
  if (thread != nullptr && static_cast<int>(status) == taskwait_complete) return end_task_wait(*thread, CULPRIT_HERE);
  if (thread == nullptr || prior == nullptr || next == nullptr) return;
  std::uint64_t& entered = data_of(*thread, *next);
  const Stretch resumed = stretch_in(entered);
  entered = number_in(entered);
  // An untied task that gives way switches back to a task that it had interrupted.
  if ((status != ompt_task_switch && status != ompt_task_yield) || resumed.op != Op::none || next->value == 0)
    return finish_task(*thread, entered, resumed);
  const Stretch stretch = start_task(*thread, entered);
  std::uint64_t& left = data_of(*thread, *prior);
  left = number_in(left) | static_cast<std::uint64_t>(stretch.op) << op_shift | (stretch.folds ? stretch_folds : 0);
}

wire::Guard guard_of(ompt_mutex_t kind) {
  if (kind == ompt_mutex_critical) return wire::Guard::critical;
  if (kind == ompt_mutex_ordered) return wire::Guard::ordered;
  return kind == ompt_mutex_atomic ? wire::Guard::atomic : wire::Guard::lock;
}

void on_acquire(ompt_mutex_t kind, unsigned /*hint*/, unsigned /*implementation*/, ompt_wait_id_t lock,
                const void* /*site*/) {
  Thread* thread = recorder();
  if (thread == nullptr) return;
  before_entering(*thread, CULPRIT_HERE, lock, guard_of(kind), true);
  if (guard_of(kind) != wire::Guard::lock || !thread->openmp.is_taking) return;
  // A test that fails, or a nestable lock that is taken again, is never followed by on_acquired. LLVM 14 reports a
  // test as a plain taking.
  thread->muted = 0;
  if (thread->chunk != nullptr) thread->chunk->pending.flags |= wire::tentative;
}

void on_acquired(ompt_mutex_t kind, ompt_wait_id_t lock, const void* /*site*/) {
  if (Thread* thread = recorder()) after_entering(*thread, CULPRIT_HERE, lock, guard_of(kind));
}

void on_released(ompt_mutex_t kind, ompt_wait_id_t lock, const void* /*site*/) {
  if (Thread* thread = recorder()) on_leaving(*thread, CULPRIT_HERE, lock, guard_of(kind));
}

int initialize(ompt_function_lookup_t lookup, int /*device*/, ompt_data_t* /*data*/) {
  const auto set = reinterpret_cast<ompt_set_callback_t>(lookup("ompt_set_callback"));
  if (set == nullptr) return 0;
  const auto on = [&](ompt_callbacks_t event, auto callback) {
    set(event, reinterpret_cast<ompt_callback_t>(callback));
  };
  on(ompt_callback_parallel_begin, ompt_callback_parallel_begin_t{on_parallel_begin});
  on(ompt_callback_parallel_end, ompt_callback_parallel_end_t{on_parallel_end});
  on(ompt_callback_implicit_task, ompt_callback_implicit_task_t{on_implicit_task});
  on(ompt_callback_sync_region_wait, ompt_callback_sync_region_t{on_wait});
  on(ompt_callback_work, ompt_callback_work_t{on_work});
  on(ompt_callback_task_create, ompt_callback_task_create_t{on_task_create});
  on(ompt_callback_dependences, ompt_callback_dependences_t{on_dependences});
  on(ompt_callback_task_schedule, ompt_callback_task_schedule_t{on_task_schedule});
  on(ompt_callback_mutex_acquire, ompt_callback_mutex_acquire_t{on_acquire});
  on(ompt_callback_mutex_acquired, ompt_callback_mutex_t{on_acquired});
  on(ompt_callback_mutex_released, ompt_callback_mutex_t{on_released});
  ompt_is_active = true;
  return 1;
}

void finalize(ompt_data_t* /*data*/) {}

}  // namespace

/// There can be one tool only, and one that the user has asked for comes first.
CULPRIT_EXPORT ompt_start_tool_result_t* ompt_start_tool(unsigned version, const char* library) {
  static constinit ompt_start_tool_result_t tool{initialize, finalize, {}};
  set_up();
  auto* next = reinterpret_cast<decltype(&ompt_start_tool)>(dlsym(RTLD_NEXT, "ompt_start_tool"));
  if (next == nullptr) dlerror();
  if (ompt_start_tool_result_t* other = next != nullptr ? next(version, library) : nullptr) return other;
  const char* wanted = std::getenv("OMP_TOOL_LIBRARIES");
  return recorder() != nullptr && (wanted == nullptr || wanted[0] == '\0') ? &tool : nullptr;
}

}  // namespace culprit::runtime::openmp
