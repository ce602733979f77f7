// From OpenMP's events to the actions of the model.

#include <algorithm>
#include <set>

#include "formats/recording/import.hpp"

#include "base/sort.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ObjectId;
using trace::StackId;
using trace::WaitKind;
using wire::Construct;
using wire::Op;

/// A region's or a task's number, with its process.
using Key = std::pair<std::uint32_t, std::uint64_t>;

struct Region {
  LocationId master;
  StackId stack;
  std::uint32_t generation = 0;
};

struct Barrier {
  std::uint32_t generation = 0;
  Construct construct = Construct::fixed;
  const Call* masters = nullptr;
};

struct Task {
  std::uint32_t generation = 0;
  LocationId creator;
  StackId stack;
  std::uint64_t parent = 0;
  std::set<LocationId> ended_on;
  Ns end = 0;
  std::vector<const Task*> predecessors;
  trace::Task::Number number;
};

/// Sibling tasks are ordered by the addresses in their depend clauses.
struct Address {
  const Task* writer = nullptr;
  std::vector<const Task*> readers;
};

/// What is known of one process at the event in hand.
struct Context {
  StackId region_stack;  ///< For the folds of workers, which have no stack of their own.
  StackId task_stack;
  std::multimap<Ns, const Task*> task_ends;
};

class Translator {
 public:
  Translator(Import& import, CallLists& calls) : import_(import), calls_(calls) {}

  void survey(const CallEvent& event) {
    const auto& [row, id, call] = event;
    const bool follows_task = std::exchange(last_ops_[id], row->op) == Op::task_end;
    if (call.folded) return;
    if (row->op == Op::region_fork) regions_[{row->process, row->object}] = {id, call.stack, ++generations_};
    if (row->op == Op::task_create) tasks_[{row->process, row->value}] = {++generations_, id, call.stack, row->object};
    if (row->op == Op::team_barrier) {
      Barrier& barrier = barriers_[{{row->process, row->object}, row->value >> 8U}];
      if (barrier.generation == 0) barrier.generation = ++generations_;
      barrier.construct = std::max(barrier.construct, follows_task ? Construct::tasks : construct_of(*row));
      if (const Region* region = region_of(*row); region != nullptr && region->master == id) barrier.masters = &call;
    }
    Task* task = task_of(*row);
    if (task == nullptr) return;
    if (row->op == Op::task_reads || row->op == Op::task_writes) add_dependence(*row, *task);
    note_task(*row, id, call, *task);
    if (row->op == Op::task_end) {
      task->ended_on.insert(id);
      contexts_[row->process].task_ends.emplace(task->end = call.end, task);
    }
  }

  void translate(const CallEvent& event) {
    const wire::CallRow& row = *event.row;
    Call call = event.call;
    call.paradigm = trace::Paradigm::openmp;
    call.synchronises = true;
    call.action = Action::overhead;
    switch (row.op) {
      case Op::region_fork:
      case Op::region_wait: return add_fork(row, event.location, call);
      case Op::team_barrier: return add_barrier(row, event.location, call);
      case Op::task_create:
      case Op::task_end: return add_task_edge(row, event.location, call);
      case Op::task_start:
      case Op::task_wait: return add_task_wait(row, event.location, call);
      default: return;
    }
  }

  /// A region's function that ends in a tail call into a library leaves a worker with no frame of the program's.
  void restore_sites() {
    trace::Code& code = import_.trace.code;
    for (const auto& [id, shares] : shares_) {
      const auto restore = [&, &shares = shares](StackId& stack, Ns time) {
        const auto after = shares.upper_bound(time);
        if (!stack || after == shares.begin() || !code.function(code.function_of(code.site(stack))).is_runtime) return;
        if (const StackId region = code.user_caller(std::prev(after)->second))
          stack = code.push(region, code.frame_id(stack));
      };
      for (Call& call : calls_[id]) restore(call.stack, call.begin);
      for (trace::Sample& sample : import_.trace.timelines[id].samples) restore(sample.stack, sample.time);
    }
  }

 private:
  static Construct construct_of(const wire::CallRow& row) {
    return std::min(static_cast<Construct>(row.value % 256), Construct::teams);
  }

  const Region* region_of(const wire::CallRow& row) {
    const auto found = regions_.find({row.process, row.object});
    return found != regions_.end() && (row.flags & wire::folded) == 0 ? &found->second : nullptr;
  }
  Task* task_of(const wire::CallRow& row) {
    const auto found =
        row.op >= Op::task_create && row.op <= Op::task_end ? tasks_.find({row.process, row.value}) : tasks_.end();
    return found != tasks_.end() && (row.flags & wire::folded) == 0 ? &found->second : nullptr;
  }

  void note_task(const wire::CallRow& row, LocationId id, const Call& call, Task& task) {
    auto& all = import_.trace.tasks;
    if (row.op == Op::task_create) {
      const auto parent = tasks_.find({row.process, task.parent});
      task.number = all.add({.parent = parent == tasks_.end() ? trace::Task::Number() : parent->second.number,
                             .creator = id,
                             .created = call.begin,
                             .stack = call.stack});
    }
    if (!task.number) return;
    trace::Task& noted = all[task.number];
    if (row.op == Op::task_start && noted.begin == 0) noted.begin = call.end;
    if (row.op != Op::task_end || noted.runner) return;
    std::tie(noted.runner, noted.end) = std::pair(id, std::max(call.begin, noted.begin));
    for (const Task* other : task.predecessors) {
      if (other->number && other != &task) noted.predecessors.push_back(other->number);
    }
  }

  void add_dependence(const wire::CallRow& row, Task& task) {
    Address& address = addresses_[{{row.process, task.parent}, row.object}];
    if (row.op == Op::task_writes && !address.readers.empty()) {
      task.predecessors.insert(task.predecessors.end(), address.readers.begin(), address.readers.end());
    } else if (address.writer != nullptr) {
      task.predecessors.push_back(address.writer);
    }
    if (row.op == Op::task_writes) address = {&task};
    if (row.op == Op::task_reads) address.readers.push_back(&task);
  }

  ObjectId object(std::uint32_t process, WaitKind wait, trace::ObjectType type, const char* name) {
    const auto [entry, is_new] = objects_.try_emplace({process, name});
    if (is_new)
      entry->second =
          import_.trace.objects.add({.kind = trace::ObjectKind::handoff, .name = name, .type = type, .wait = wait});
    return entry->second;
  }
  ObjectId fork_object(std::uint32_t process) {
    return object(process, WaitKind::idle, trace::ObjectType::parallel_region, "parallel");
  }
  ObjectId task_object(std::uint32_t process, bool is_end) {
    return object(process, WaitKind::task_wait, trace::ObjectType::task, is_end ? "taskwait" : "task");
  }

  void add_fork(const wire::CallRow& row, LocationId id, Call call) {
    const Region* region = region_of(row);
    StackId& last_stack = contexts_[row.process].region_stack;
    if (region != nullptr && region->stack) last_stack = region->stack;
    call.stack = import_.stack_in(last_stack, "omp parallel");
    if (row.op == Op::region_wait) shares_[id][call.end] = call.stack;
    call.object = fork_object(row.process);
    call.generation = region != nullptr ? region->generation : 0;
    call.action = row.op == Op::region_fork ? Action::notify : Action::await;
    if (const auto idle = idle_since_.extract(id); idle && row.op == Op::region_wait && !call.folded) {
      if (call.lag > 0) call.lag += call.begin - idle.mapped();
      call.begin = idle.mapped();
    }
    calls_[id].push_back(call);
  }

  void add_barrier(const wire::CallRow& row, LocationId id, Call call) {
    constexpr std::array names{"schedule(static)",
                               "schedule(dynamic)",
                               "schedule(guided)",
                               "schedule(runtime)",
                               "sections",
                               "single",
                               "tasks",
                               "teams"};
    const Region* region = region_of(row);
    const Barrier barrier =
        call.folded ? Barrier{0, construct_of(row)} : barriers_[{{row.process, row.object}, row.value >> 8U}];
    StackId& last_stack = contexts_[row.process].region_stack;
    if (call.folded && call.stack) last_stack = call.stack;
    // A worker stays in its region's last barrier until its next share begins.
    const bool runs_on = !call.stack || call.open_ended;
    if (!call.stack || !import_.trace.code.user_caller(call.stack))
      call.stack = region != nullptr ? region->stack : last_stack;
    call.stack = import_.stack_in(call.stack, "omp barrier");
    call.object = object(row.process, WaitKind::barrier, trace::ObjectType::barrier,
                         names[static_cast<std::size_t>(barrier.construct)]);
    call.generation = barrier.generation;
    const bool was_folding = call.folded || region == nullptr || call.peer;
    call.action = was_folding ? Action::await : Action::meet;
    if (was_folding) call.generation = 0;

    Call pool = call;
    if (runs_on && !call.folded && barrier.masters != nullptr && !barrier.masters->open_ended) {
      call.end = pool.begin = std::clamp(barrier.masters->end, call.begin, call.end);
      call.open_ended = false;
      if (call.end < pool.end) idle_since_[id] = call.end;
    }
    if (!call.open_ended || region != nullptr) calls_[id].push_back(call);
    if (!pool.open_ended || (call.open_ended && region != nullptr)) return;
    pool.action = Action::await;
    pool.object = fork_object(row.process);
    pool.stack = import_.stack_in(call.stack, "omp parallel");
    pool.count = 0;
    calls_[id].push_back(pool);
  }

  void add_task_edge(const wire::CallRow& row, LocationId id, Call call) {
    const Task* task = task_of(row);
    const bool is_end = row.op == Op::task_end;
    if (is_end && task == nullptr) return;
    if (!is_end) contexts_[row.process].task_stack = call.stack;
    if (!is_end && task != nullptr) children_[{row.process, task->parent}].push_back(task);
    call.stack = import_.stack_in(is_end ? task->stack : call.stack, "omp task");
    call.action = Action::notify;
    call.object = task_object(row.process, is_end);
    call.generation = task != nullptr ? task->generation : 0;
    call.implied = is_end;
    calls_[id].push_back(call);
  }

  /// The children that have ended by now. A task group also waits for their descendants, which show only by ending
  /// last.
  std::vector<const Task*> awaited_tasks(const wire::CallRow& row, const Call& call) {
    std::vector<const Task*> awaited;
    std::erase_if(children_[{row.process, row.object}], [&](const Task* child) {
      const bool has_ended = !child->ended_on.empty() && child->end <= call.end;
      if (has_ended) awaited.push_back(child);
      return has_ended;
    });
    const auto& ends = contexts_[row.process].task_ends;
    const auto after = ends.upper_bound(call.end);
    if (after != ends.begin() && std::prev(after)->first > call.begin &&
        std::ranges::none_of(awaited, [&](const Task* child) { return child->end > call.begin; })) {
      awaited.push_back(std::prev(after)->second);
    }
    return awaited;
  }

  void add_task_wait(const wire::CallRow& row, LocationId id, Call call) {
    const bool is_start = row.op == Op::task_start;
    const Task* task = task_of(row);
    if (is_start) call.stack = task != nullptr ? task->stack : contexts_[row.process].task_stack;
    call.stack = import_.stack_in(call.stack, is_start ? "omp task" : "omp taskwait");
    call.object = task_object(row.process, !is_start);
    if (is_start) call.count = 0;  // Its creation is what counts.

    std::vector<Call>& calls = calls_[id];
    const auto await = [&](const Task& other, bool its_end) {
      if (call.action == Action::await) {
        calls.push_back({.begin = call.begin,
                         .end = call.begin,
                         .action = Action::await,
                         .object = call.object,
                         .stack = call.stack,
                         .generation = call.generation,
                         .implied = true,

                         .paradigm = call.paradigm});
      }
      call.action = Action::await;
      call.object = task_object(row.process, its_end);
      call.generation = other.generation;
    };
    if (task != nullptr && task->creator != id) await(*task, false);
    const bool has_children = !is_start && !call.folded && !call.open_ended;
    for (const Task* other : task != nullptr ? task->predecessors
                             : has_children  ? awaited_tasks(row, call)
                                             : std::vector<const Task*>()) {
      if (other->ended_on.size() > (other->ended_on.contains(id) ? 1U : 0U)) await(*other, true);
    }
    if (call.peer || call.open_ended) call.action = Action::await;
    if (call.action == Action::await || call.duration() > 0 || !is_start) calls.push_back(call);
  }

  Import& import_;
  CallLists& calls_;
  std::uint32_t generations_ = 0;
  std::map<Key, Region> regions_;
  std::map<std::pair<Key, std::uint64_t>, Barrier> barriers_;
  std::map<Key, Task> tasks_;
  std::map<Key, std::vector<const Task*>> children_;
  std::map<std::pair<Key, std::uint64_t>, Address> addresses_;
  std::map<std::uint32_t, Context> contexts_;
  std::map<LocationId, Op> last_ops_;
  std::map<LocationId, Ns> idle_since_;
  std::map<LocationId, std::map<Ns, StackId>> shares_;  ///< Each worker's regions, by when it began them.
  std::map<std::pair<std::uint32_t, std::string_view>, ObjectId> objects_;
};

/// OMPT reports a release after the fact, when the next holder may already have the lock.
void order_releases(CallLists& lists) {
  const auto is_section = [](const Call& call, Action action) {
    return call.paradigm == trace::Paradigm::openmp && call.action == action && !call.folded;
  };
  std::map<ObjectId, std::set<Ns>> takings;
  for (const std::vector<Call>& calls : lists) {
    for (const Call& call : calls) {
      if (is_section(call, Action::acquire)) takings[call.object].insert(call.end);
    }
  }
  for (std::vector<Call>& calls : lists) {
    std::map<ObjectId, Ns> taken;
    for (Call& call : calls) {
      if (is_section(call, Action::acquire)) taken[call.object] = call.end;
      const auto own = is_section(call, Action::release) ? taken.extract(call.object) : decltype(taken)::node_type();
      if (!own) continue;
      const auto next = takings[call.object].upper_bound(own.mapped());
      if (next != takings[call.object].end()) call.begin = std::min(call.begin, *next - 1);
    }
  }
}

}  // namespace

void import_openmp(Import& import, std::vector<CallEvent> events, CallLists& calls) {
  order_releases(calls);
  sort_by(events, [](const CallEvent& event) { return event.row->time_ns + event.row->duration_ns; });
  Translator translator(import, calls);
  for (const CallEvent& event : events) translator.survey(event);
  for (const CallEvent& event : events) translator.translate(event);
  translator.restore_sites();
}

}  // namespace culprit::formats
