// From the calls that libc has to the actions of the model.

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "formats/recording/waits/channels.hpp"
#include "formats/recording/waits/sources.hpp"
#include "symbols/known.hpp"

namespace culprit::formats {
namespace {

using symbols::has_role;
using symbols::Role;
using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ObjectId;
using trace::ObjectKind;
using trace::ObjectType;
using wire::Op;

/// A process records its end before the kernel takes it apart. Its pipes close, and its parent is signalled, within
/// this.
constexpr Ns longest_exit_ns = 50 * millisecond;
/// The launcher has looked at the object of any call that lasts longer than this.
constexpr Ns longest_unexamined_ns = second;

class CallBuilder {
 public:
  explicit CallBuilder(Import& import)
      : import_(import), trace_(import.trace), calls_(trace_.locations.size()), lives_(trace_.locations.size()) {}

  void build() {
    index_objects();
    index_lives();
    index_last_waits();
    for (const wire::CallRow& row : import_.rows.calls) add(row);
    import_openmp(import_, std::move(openmp_), calls_);
    import_transactions(import_, std::move(transactions_), calls_);
    mpi::import_calls(import_, calls_);
    await_tasks(import_, [this](LocationId task) { return lives_[task].end; }, calls_);
    for (const LocationId id : trace_.locations.ids()) add_life(id);
    add_own_starts(import_, calls_);
    add_unwrapped_waits(import_, calls_,
                        {[this](std::uint32_t process, std::uint64_t word, ObjectKind kind, ObjectType type) {
                           return object(key_of(process, word), kind, type, -1);
                         },
                         [this](std::uint64_t file) { return channels_.io_object(file, false); }});
    for (const LocationId id : trace_.locations.ids()) {
      renew_polls(import_.calls[import_.calls.add(lay_out(std::move(calls_[id]), trace_.locations[id]))]);
    }
  }

 private:
  using Key = std::pair<std::uint32_t, std::uint64_t>;
  struct LifeObjects {
    ObjectId start, end;
    bool creation_seen = false;
  };

  static Key key_of(std::uint32_t process, std::uint64_t object) {
    return {(object & wire::global_object) != 0 ? 0 : process, object};
  }

  void index_objects() {
    std::map<Key, const std::string*> variables;
    for (const wire::VariableRow& row : import_.rows.variables) variables[{row.module, row.address}] = &row.name;
    for (const wire::ObjectRow& row : import_.rows.objects) {
      if (const auto name = variables.find({row.module, row.address}); name != variables.end()) {
        names_[key_of(row.process, row.object)] = printable(*name->second);
      }
    }
  }

  void index_lives() {
    for (const LocationId id : trace_.locations.ids()) {
      const trace::Location& location = trace_.locations[id];
      const Threads::Life& life = import_.threads.lives[id];
      const ObjectType type = location.is_main ? ObjectType::process : ObjectType::thread;
      lives_[id].start = trace_.objects.add({ObjectKind::start, location.name, false, type, id});
      lives_[id].end = trace_.objects.add({ObjectKind::end, location.name, false, type, id});
      if (life.ticket != 0) by_ticket_[{life.process, life.ticket}].push_back(id);
      by_handle_[{life.process, life.handle}].push_back(id);
      if (location.is_main) children_[life.parent_process].push_back(id);
    }
  }

  ObjectId object(Key key, ObjectKind kind, ObjectType type, int part = 0) {
    const auto [entry, is_new] = objects_.try_emplace({key, kind, part});
    if (!is_new) return entry->second;
    const wire::ObjectRow* file = key.first == 0 ? channels_.file_of(key.second) : nullptr;
    std::string name = file != nullptr ? printable(file->path) : names_[key];
    const bool is_named = !name.empty() && (file == nullptr || name.starts_with('/') || wire::has_address(file->kind));
    if (type == ObjectType::signal) name = "signals";
    if (name.empty()) name = fmt::format("{} at {:#x}", name_of(type), key.second & ~wire::global_object);
    const ObjectId id = entry->second = trace_.objects.add({kind, name, is_named, type});
    // Of an attached program, nobody has seen the calls at a channel's other end.
    if (import_.manifest.is_attached && file != nullptr && kind != ObjectKind::file)
      trace_.objects[id].evidence = trace::Evidence::inferred;
    return id;
  }

  /// Earlier recordings have no flag for it, but most have the name of the function.
  [[nodiscard]] bool has_deadline(const wire::CallRow& row, const Call& call) const {
    if ((row.flags & wire::has_deadline) != 0) return true;
    const std::string function = trace_.code.name_of(call.stack);
    return has_role(function, Role::threading) && has_role(function, Role::has_deadline);
  }

  /// The launcher learns that memory is shared from a living process. A forked worker that is killed early in its first
  /// wait leaves that unknown.
  [[nodiscard]] bool may_be_shared(const wire::CallRow& row) const {
    const LocationId main = import_.threads.find(row.process, row.time_ns);
    return main && trace_.locations[main].creator && !import_.threads.lives[main].has_own_program &&
           wire::waits_for_others(row.op) && !wire::takes_lock(row.op) && row.duration_ns < longest_unexamined_ns;
  }

  /// Any process may use shared memory or a file, and if no other in the recording does, then one outside it may.
  [[nodiscard]] bool may_end_unaided(const wire::CallRow& row, const Call& call) const {
    const bool retries = wire::is_transactional(row.op) && wire::system_of(row.flags) != wire::System::file_lock;
    const auto users = shared_users_.find(row.object);
    const bool is_open_to_outside = users != shared_users_.end() && users->second.size() < 2 && !call.peer;
    return retries || is_open_to_outside || may_be_shared(row) || has_deadline(row, call);
  }

  /// Whether a signal ended the wait with nothing gained, in a run that then failed. That is how Ctrl-C ends a hung
  /// Python program.
  [[nodiscard]] bool was_broken_off(const wire::CallRow& row, const Call& call) const {
    if (row.op != Op::semaphore_wait || import_.manifest.exit_status == 0 || has_deadline(row, call)) return false;
    // A handler that posts the semaphore has given the thread what it waited for.
    const auto post = posts_.lower_bound({key_of(row.process, row.object), row.time_ns});
    return post == posts_.end() || *post > std::pair(key_of(row.process, row.object), row.time_ns + row.duration_ns);
  }

  /// The runtime records a wait as unfinished when a signal handler makes a call, and again if it does finish.
  [[nodiscard]] bool is_superseded(const wire::CallRow& row) const {
    const auto longest = interrupted_.find({row.thread, row.time_ns});
    return (row.flags & wire::unfinished) != 0 && longest != interrupted_.end() && longest->second > row.duration_ns;
  }

  void index_last_waits() {
    for (const wire::CallRow& row : import_.rows.calls) {
      if ((row.flags & wire::unfinished) != 0 && !wire::is_openmp(row.op)) interrupted_[{row.thread, row.time_ns}] = 0;
      if ((row.object & wire::global_object) != 0 &&
          (wire::waits_for_others(row.op) || wire::wakes_others(row.op) || wire::is_transactional(row.op)))
        shared_users_[row.object].insert(row.process);
      if (row.op == Op::semaphore_post && import_.manifest.exit_status != 0)
        posts_.emplace(key_of(row.process, row.object), row.time_ns);
    }
    for (const wire::CallRow& row : import_.rows.calls) {
      const auto longest = interrupted_.find({row.thread, row.time_ns});
      if (longest != interrupted_.end()) longest->second = std::max(longest->second, row.duration_ns);
    }
  }

  void add(const wire::CallRow& row) {
    if (is_superseded(row)) return;
    const LocationId id = import_.threads.find(row.thread, row.time_ns);
    const Clock& clock = import_.clock;
    Call call{clock(row.time_ns), clock(row.time_ns + row.duration_ns)};
    if (!id || (call.duration() == 0 && !clock.spans(row.time_ns))) return;
    call.stack = import_.stack(row.stack);
    call.count = static_cast<std::uint32_t>(clock.rescale(row.time_ns, std::max(row.count, 1U)));
    call.peer = import_.threads.find(row.peer, row.time_ns + row.lag_ns);
    const bool is_unfinished = (row.flags & wire::unfinished) != 0;
    if (call.peer == id && !(is_unfinished && wire::takes_lock(row.op))) call.peer = {};
    call.lag = clock(row.time_ns + std::min(row.lag_ns, row.duration_ns)) - call.begin;
    call.contended = (row.flags & wire::contended) != 0;
    call.failed = (row.flags & wire::failed) != 0;
    call.open_ended = is_unfinished || row.time_ns + row.duration_ns > clock.end;
    if (call.failed && was_broken_off(row, call)) std::tie(call.open_ended, call.failed) = std::pair(true, false);
    call.may_end_unaided = call.open_ended && may_end_unaided(row, call);
    if ((row.flags & wire::folded) != 0) {
      const auto kept = [&](Ns time) {
        return row.duration_ns > 0 ? portion(time, call.to - call.from, row.duration_ns) : time;
      };
      call.folded = true;
      call.open_ended = false;
      call.from = call.begin;
      call.to = call.end;
      call.count = static_cast<std::uint32_t>(std::max<Ns>(kept(row.count), 1));
      call.begin = call.end - kept(std::min(row.inside_ns, row.duration_ns));
      call.lag = std::min(kept(row.lag_ns), call.duration());
      call.held = kept(row.held_ns);
    }
    if (wire::counts_objects(row.op)) return openmp_.push_back({&row, id, call});
    if (wire::is_transactional(row.op)) {
      call.object = transaction(row, call.stack);
      return transactions_.push_back({&row, id, call});
    }
    if ((row.flags & wire::tentative) == 0 || trace_.process_of(id).was_cut) translate(row, id, call);
  }

  void translate(const wire::CallRow& row, LocationId id, Call call) {
    const Key key = key_of(row.process, row.object);
    const auto emit = [&](Action action, ObjectId on = {}) {
      call.action = action;
      call.object = on;
      calls_[id].push_back(call);
    };
    call.wakes_all = row.op == Op::broadcast || (row.op == Op::futex_wake && row.value > 1);
    call.shared = row.op == Op::read_lock;
    call.spins = row.op == Op::spin_lock;
    switch (row.op) {
      case Op::lock:
      case Op::read_lock:
      case Op::spin_lock: return emit(Action::acquire, lock(key, call.stack));
      case Op::unlock: return emit(Action::release, lock(key, call.stack));
      case Op::section_enter: return emit(Action::acquire, section(row, call));
      case Op::section_leave: return emit(Action::release, section(row, call));
      case Op::condition_wait: return add_condition_wait(row, id, call);
      case Op::signal:
      case Op::broadcast: return emit(Action::notify, object(key, ObjectKind::condition, ObjectType::condition));
      case Op::barrier:
        call.generation = static_cast<std::uint32_t>(row.value);
        return emit(Action::meet, object(key, ObjectKind::barrier, ObjectType::barrier));
      case Op::semaphore_wait: return emit(Action::await, object(key, ObjectKind::semaphore, ObjectType::semaphore));
      case Op::semaphore_post: return emit(Action::notify, object(key, ObjectKind::semaphore, ObjectType::semaphore));
      case Op::futex_wait:
        call.generation = static_cast<std::uint32_t>(row.value);
        return emit(Action::await, object(key, ObjectKind::condition, ObjectType::futex));
      case Op::futex_wake: return emit(Action::notify, object(key, ObjectKind::condition, ObjectType::futex));
      case Op::thread_create:
      case Op::process_create: return add_creation(row, id, call);
      case Op::thread_join:
      case Op::process_wait: {
        const LocationId other = call.folded ? LocationId() : awaited(row, call);
        if (other && other != id) return emit(Action::await, lives_[other].end);
        return emit(Action::idle);
      }
      case Op::sleep: return emit(Action::sleep);
      case Op::yield: call.synchronises = is_synchronising(trace_.code, call.stack); return emit(Action::yield);
      default: break;
    }
    if (const LocationId child = ender_of(row, id, call)) {
      call.peer = {};
      call.lag = 0;
      return emit(Action::await, lives_[child].end);
    }
    channels_.add(row, id, call, calls_[id]);
  }

  ObjectId lock(Key key, trace::StackId stack) {
    const std::string function = trace_.code.name_of(stack);
    const ObjectType type = has_role(function, Role::spin_lock) ? ObjectType::spin_lock : ObjectType::mutex;
    return object(key, ObjectKind::lock,
                  has_role(function, Role::read_write_lock) ? ObjectType::read_write_lock : type);
  }

  ObjectId transaction(const wire::CallRow& row, trace::StackId stack) {
    const wire::System system = wire::system_of(row.flags);
    const Key key = key_of(row.process, row.object);
    if (system >= wire::System::try_lock) return lock(key, stack);
    constexpr std::array types{ObjectType::transaction, ObjectType::database, ObjectType::transactional_memory,
                               ObjectType::file_lock};
    const ObjectType type = types[static_cast<std::size_t>(system)];
    const ObjectId id = object(key, ObjectKind::lock, type, 1 + static_cast<int>(system));
    trace_.objects[id].is_named = system != wire::System::memory;
    if (system == wire::System::memory) trace_.objects[id].name = name_of(type);
    return id;
  }

  ObjectId section(const wire::CallRow& row, Call& call) {
    constexpr std::array types{ObjectType::critical_section, ObjectType::openmp_lock, ObjectType::ordered_section,
                               ObjectType::atomic_update};
    constexpr std::array names{"omp critical", "omp_set_lock", "omp ordered", "omp atomic"};
    const std::size_t guard = row.value % types.size();
    const bool is_unset = row.op == Op::section_leave && guard == static_cast<std::size_t>(wire::Guard::lock);
    call.paradigm = trace::Paradigm::openmp;
    call.stack = import_.stack_in(call.stack, is_unset ? "omp_unset_lock" : names[guard]);
    if (row.op == Op::section_leave && !is_unset) call.implied = !call.folded;
    const Key key = key_of(row.process, row.object);
    if (starts_with_any(names_[key], {"culprit::", "__kmp"})) names_[key].clear();
    return object(key, ObjectKind::lock, types[guard]);
  }

  /// A condition wait releases its mutex and takes it again.
  void add_condition_wait(const wire::CallRow& row, LocationId id, Call call) {
    const ObjectId mutex = lock(key_of(row.process, row.value), {});
    trace_.objects[mutex].guards_queue = true;
    const auto add_implied = [&](Action action, Ns time) {
      calls_[id].push_back(
          {.begin = time, .end = time, .action = action, .object = mutex, .stack = call.stack, .implied = true});
    };
    if (!call.folded) add_implied(Action::release, call.begin);
    call.action = Action::await;
    call.object = object(key_of(row.process, row.object), ObjectKind::condition, ObjectType::condition);
    calls_[id].push_back(call);
    if (!call.folded && !call.open_ended) add_implied(Action::acquire, call.end);
  }

  void add_creation(const wire::CallRow& row, LocationId id, Call call) {
    LocationId child;
    if (row.op == Op::process_create) {
      child = import_.threads.find(static_cast<std::uint32_t>(row.value), row.time_ns + row.duration_ns);
    } else {
      // Tickets start again after an exec.
      for (const LocationId candidate : by_ticket_[{row.process, row.value}]) {
        if (!child && import_.threads.lives[candidate].begin >= row.time_ns) child = candidate;
      }
    }
    if (!child || child <= id || call.failed || call.begin > trace_.locations[child].begin) return;
    trace::Location& location = trace_.locations[child];
    location.creator = id;
    location.created = call.begin;
    location.created_at = call.stack;
    lives_[child].creation_seen = true;
    call.action = Action::notify;
    call.object = lives_[child].start;
    calls_[id].push_back(call);
  }

  /// The location whose end a join or a wait for a child is about.
  LocationId awaited(const wire::CallRow& row, const Call& call) {
    const Ns end_ns = row.time_ns + row.duration_ns;
    LocationId found;
    if (row.op == Op::thread_join) {
      for (const LocationId candidate : by_handle_[{row.process, row.value}]) {
        if (import_.threads.lives[candidate].begin <= end_ns) found = candidate;
      }
      return found;
    }
    if (call.failed) return found;
    if (row.value != 0) return import_.threads.find(static_cast<std::uint32_t>(row.value), end_ns);
    return last_child_to_end(row.process, call.begin, call.end);
  }

  LocationId last_child_to_end(std::uint32_t process, Ns from, Ns to) {
    LocationId found;
    for (const LocationId child : children_[process]) {
      const Ns ended = trace_.locations[child].end;
      if (ended >= from && ended <= to && (!found || ended > trace_.locations[found].end)) found = child;
    }
    return found;
  }

  /// The child whose end has ended a wait, by its signal or by closing a pipe. The kernel does both, so no call says
  /// so.
  LocationId ender_of(const wire::CallRow& row, LocationId id, const Call& call) {
    if (call.folded || call.failed || call.open_ended || row.op == Op::write) return {};
    const wire::ObjectRow* file = channels_.file_of(row.object);
    const bool is_wait = row.op == Op::poll || row.op == Op::signal_wait;
    // In version 2, and in an attached program, a poll does not say what ended it.
    const bool may_be_signal = file != nullptr
                                   ? file->kind == wire::ObjectKind::signals || contains(file->path, "[pidfd]")
                                   : is_wait && !trace_.process_of(id).accepts_clients;
    if (!may_be_signal && (row.flags & wire::hung_up) == 0) return {};
    return last_child_to_end(row.process, std::max(call.begin + call.lag, call.end - longest_exit_ns), call.end);
  }

  void add_life(LocationId id) {
    const trace::Location& location = trace_.locations[id];
    const auto implied = [](Ns time, Action action, ObjectId on) {
      return Call{.begin = time, .end = time, .action = action, .object = on, .implied = true};
    };
    if (location.creator && location.begin > 0 && !location.is_callback) {
      if (!lives_[id].creation_seen)
        calls_[location.creator].push_back(implied(location.begin, Action::notify, lives_[id].start));
      calls_[id].insert(calls_[id].begin(), implied(location.begin, Action::await, lives_[id].start))->end =
          import_.clock(import_.threads.lives[id].started);
    }
    if (!location.cut) calls_[id].push_back(implied(location.end, Action::notify, lives_[id].end));
  }

  Import& import_;
  trace::Trace& trace_;
  CallLists calls_;
  std::vector<CallEvent> openmp_;
  std::vector<CallEvent> transactions_;
  Table<LocationId, LifeObjects> lives_;
  std::map<std::tuple<Key, ObjectKind, int>, ObjectId> objects_;
  std::map<Key, std::string> names_;
  Channels channels_{import_, [this](std::uint64_t number, ObjectKind kind, ObjectType type, int part) {
                       return object({0, number}, kind, type, part);
                     }};
  std::map<std::uint64_t, std::set<std::uint32_t>> shared_users_;  ///< The processes that synchronise on an object.
  std::set<std::pair<Key, Ns>> posts_;                             ///< Of semaphores, in a run that failed.
  std::map<std::pair<std::uint32_t, Ns>, Ns>
      interrupted_;  ///< By thread and start, an unfinished call's longest record.
  std::map<Key, std::vector<LocationId>> by_ticket_;
  std::map<Key, std::vector<LocationId>> by_handle_;
  std::unordered_map<std::uint32_t, std::vector<LocationId>> children_;
};

}  // namespace

void import_calls(Import& import) { CallBuilder(import).build(); }

}  // namespace culprit::formats
