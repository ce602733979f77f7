#include "analysis/hangs/hangs.hpp"

#include "analysis/hangs/holders.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "symbols/known.hpp"

namespace culprit::analysis {
namespace {

using trace::ProcessId;

/// A semaphore that only its own waiter posts has hung once the wait is this many times longer than any before it.
constexpr Ns hang_over_longest_wait = 2;
/// A thread that has slept this often, and spends this share of its life asleep, only keeps time.
constexpr std::int64_t least_ticks = 3;
/// A thread that sleeps for this share of its life is a timer, and does none of the work.
constexpr double least_ticking_share = 0.9;
/// The most locations that one wait is said to be for. That keeps the work linear for a barrier of thousands.
constexpr std::size_t most_awaited = 8;

/// Who has done what with an object that is waited for.
struct Users {
  std::set<LocationId> givers;  ///< Those that have notified it, or met at it.
  std::set<ProcessId> processes;
  Ns longest_wait = 0;  ///< Of those that came to an end.
};

/// What a process's threads that are able to go on could do.
struct Ability {
  bool has_any = false;
  bool has_worker = false;  ///< One that does more than keep time.
};

class HangFinder {
 public:
  explicit HangFinder(const RunSummary& run)
      : run_(run), trace_(run.trace), shortest_(scaled(second, run.settings.shortest_hang_s / run.trace.stride)) {}

  std::vector<Stuck> find() {
    find_waits();
    if (waits_.empty()) return {};
    survey_objects();
    for (auto& [id, wait] : waits_) name_awaited(wait);
    for (auto& [id, wait] : waits_) add_lock_waiters(wait);
    for (const auto& [id, wait] : waits_) {
      if (!wait.call->may_end_unaided && (wait.is_certain || has_lasted(wait))) hopeless_.insert(id);
    }
    while (let_go()) continue;
    mark_cycles();
    mark_hung();
    return listed();
  }

 private:
  struct Waiter : Stuck {
    const Call* call = nullptr;
    bool is_certain = false;  ///< It cannot end before those in `on` act, however briefly it has lasted.
  };

  [[nodiscard]] ProcessId process_of(LocationId id) const { return trace_.locations[id].process; }
  [[nodiscard]] const trace::Object& object_of(const Waiter& wait) const { return trace_.objects[wait.object]; }
  [[nodiscard]] bool is_lock(const Waiter& wait) const { return object_of(wait).kind == ObjectKind::lock; }
  [[nodiscard]] bool is_join(const Waiter& wait) const { return object_of(wait).kind == ObjectKind::end; }
  [[nodiscard]] bool is_barrier(const Waiter& wait) const {
    return object_of(wait).kind == ObjectKind::barrier || object_of(wait).wait == WaitKind::barrier;
  }
  static bool is_mpi(const Waiter& wait) { return wait.call->paradigm == Paradigm::mpi; }

  /// A shell that waits for a child, the next program of a pipe, or OpenMP's idle pool: these only follow a hang.
  [[nodiscard]] bool only_follows(const Waiter& wait) const {
    const trace::Object& object = object_of(wait);
    return wait.call->moves_data || object.wait == WaitKind::idle ||
           (is_join(wait) && (!object.location || trace_.locations[object.location].is_main));
  }

  /// Whether it returned or exited by itself, well before `time`.
  [[nodiscard]] bool has_finished(LocationId id, Ns time) const {
    const trace::Location& location = trace_.locations[id];
    const bool was_killed = trace_.process_of(id).was_cut && location.end + shortest_ >= ends_.at(location.process);
    return !location.cut && !was_killed && location.end + shortest_ < time;
  }

  /// A signal handler may post a semaphore at intervals, with no other thread in sight.
  [[nodiscard]] bool has_lasted(const Waiter& wait) const {
    const Users& users = users_.at(wait.object);
    const bool is_self_posted =
        object_of(wait).kind == ObjectKind::semaphore && users.givers == std::set{wait.location};
    return wait.until - wait.since >=
           std::max(shortest_, is_self_posted ? hang_over_longest_wait * users.longest_wait : 0);
  }

  [[nodiscard]] bool only_keeps_time(LocationId id) const {
    const trace::Location& location = trace_.locations[id];
    if (location.is_main || !trace_.process_of(id).was_cut) return false;
    std::int64_t ticks = 0;
    Ns asleep = 0;
    for (const Call& call : trace_.timelines[id].calls.all()) {
      // The reader has made idle time of the sleeps in a polling loop.
      if (call.action != Action::sleep && !symbols::has_role(trace_.code.name_of(call.stack), symbols::Role::sleeps))
        continue;
      ticks += call.count;
      asleep += call.duration();
    }
    return ticks >= least_ticks && ratio(asleep, location.end - location.begin) >= least_ticking_share;
  }

  void find_waits() {
    for (const trace::Location& location : trace_.locations)
      ends_[location.process] = std::max(ends_[location.process], location.end);
    for (const LocationId id : trace_.locations.ids()) {
      if (has_finished(id, ends_[process_of(id)])) continue;
      unfinished_.push_back(id);
      const std::uint32_t last = run_.teams.summaries[id].last_wait;
      if (last == no_call) continue;
      const trace::Calls& calls = trace_.timelines[id].calls;
      const Call call = calls[last];
      waits_[id] = {
          {.location = id, .stack = call.stack, .object = call.object, .since = call.begin, .until = call.end},
          &calls.shape(last)};
    }
  }

  void survey_objects() {
    std::set<ObjectId> locks;
    for (const auto& [id, wait] : waits_) {
      users_[wait.object];
      if (is_lock(wait)) locks.insert(wait.object);
    }
    if (!locks.empty()) holders_ = find_holders(trace_, locks);
    for (const LocationId id : trace_.locations.ids()) {
      for (const Call& call : trace_.timelines[id].calls.all()) {
        const auto users = users_.find(call.object);
        if (users == users_.end()) continue;
        users->second.processes.insert(process_of(id));
        if (call.action == Action::notify || call.action == Action::meet) users->second.givers.insert(id);
        if (call.action == Action::await && !call.open_ended && !call.folded)
          users->second.longest_wait = std::max(users->second.longest_wait, call.duration());
      }
    }
    for (const LocationId id : unfinished_) {
      if (!waits_.contains(id) && only_keeps_time(id)) timekeepers_.insert(id);
    }
  }

  [[nodiscard]] bool waits_at(LocationId id, ObjectId object) const {
    return waits_.contains(id) && waits_.at(id).object == object;
  }

  void name_awaited(Waiter& wait) {
    if (is_lock(wait)) {
      for (const Holder& holder : holders_[wait.object]) {
        if (wait.on.empty()) std::tie(wait.taken_at, wait.is_certain) = std::pair(holder.taken_at, holder.is_recorded);
        wait.on.push_back(holder.location);
      }
    } else if (is_join(wait)) {
      if (object_of(wait).location) wait.on = {object_of(wait).location};
      wait.is_certain = true;
    } else if (is_mpi(wait)) {
      if (wait.call->peer) wait.on = {wait.call->peer};
    } else {
      // The latest threads are the likeliest to have been meant.
      for (const LocationId giver : users_[wait.object].givers | std::views::reverse) {
        if (wait.on.size() == most_awaited) break;
        if (!waits_at(giver, wait.object)) wait.on.insert(wait.on.begin(), giver);
      }
    }
  }

  /// A barrier or condition that has never been passed has no known givers. A thread that needs a lock which the
  /// waiter holds is then the one that is missing.
  void add_lock_waiters(const Waiter& wait) {
    if (!is_lock(wait)) return;
    for (const LocationId id : wait.on) {
      if (!waits_.contains(id)) continue;
      Waiter& holder = waits_.at(id);
      if (!is_lock(holder) && !is_join(holder) && !is_mpi(holder) && holder.on.empty()) holder.on = {wait.location};
    }
  }

  /// Whether it will never act again.
  [[nodiscard]] bool is_lost(LocationId id, const Waiter& waiter) const {
    return hopeless_.contains(id) || has_finished(id, waiter.until);
  }

  /// A child that was forked while another thread held a lock has the lock, but not that thread.
  [[nodiscard]] bool is_left_behind(LocationId holder, const Waiter& wait) const {
    return !users_.at(wait.object).processes.contains(process_of(holder)) && trace_.locations[wait.location].is_main &&
           trace_.locations[wait.location].creator &&
           process_of(trace_.locations[wait.location].creator) == process_of(holder);
  }

  [[nodiscard]] bool can_send(ProcessId process, const Waiter& wait) const {
    const bool has_left = !trace_.processes[process].was_cut && ends_.at(process) + shortest_ < wait.until &&
                          std::ranges::all_of(wait.on, [&](LocationId id) { return has_finished(id, wait.until); });
    return !has_left && value_at(abilities_, process).has_worker;
  }

  [[nodiscard]] bool can_end_in_mpi(const Waiter& wait) const {
    if (!wait.on.empty()) return can_send(process_of(wait.on.front()), wait);
    return std::ranges::any_of(trace_.processes.ids(),
                               [&](ProcessId id) { return trace_.processes[id].rank >= 0 && can_send(id, wait); });
  }

  /// Any thread of a process that uses the object could end the wait. One that only keeps time is ruled out once
  /// others are known to be the givers.
  [[nodiscard]] bool can_be_woken(const Waiter& wait) const {
    const Users& users = users_.at(wait.object);
    const bool knows_givers = !is_lock(wait) && !wait.on.empty() &&
                              std::ranges::none_of(timekeepers_, [&](auto id) { return users.givers.contains(id); });
    return std::ranges::any_of(users.processes, [&](ProcessId process) {
      const Ability ability = value_at(abilities_, process);
      return knows_givers ? ability.has_worker : ability.has_any;
    });
  }

  [[nodiscard]] bool can_end(const Waiter& wait) const {
    const auto is_hopeless = [&](LocationId id) { return hopeless_.contains(id); };
    if (is_join(wait)) return std::ranges::none_of(wait.on, is_hopeless);
    if (is_mpi(wait) && !is_lock(wait)) return can_end_in_mpi(wait);
    if (is_lock(wait) && !wait.on.empty())
      return std::ranges::none_of(wait.on,
                                  [&](LocationId id) { return is_lost(id, wait) || is_left_behind(id, wait); });
    // A barrier needs every one of its members.
    if (is_barrier(wait) && std::ranges::any_of(wait.on, [&](LocationId id) {
          return is_hopeless(id) && users_.at(wait.object).givers.contains(id);
        }))
      return false;
    // A pipe whose writers had all ended would not block, so something else has it open.
    if (wait.call->moves_data && std::ranges::none_of(wait.on, is_hopeless)) return true;
    return can_be_woken(wait);
  }

  /// Lets go of the waits that could end. False if there are none.
  bool let_go() {
    abilities_.clear();
    for (const LocationId id : unfinished_) {
      if (hopeless_.contains(id)) continue;
      abilities_[process_of(id)].has_any = true;
      abilities_[process_of(id)].has_worker |= !timekeepers_.contains(id);
    }
    return std::erase_if(hopeless_, [&](LocationId id) { return can_end(waits_.at(id)); }) > 0;
  }

  /// Peels off whatever waits for none of the rest, or is waited for by none of it.
  void mark_cycles() {
    std::set<LocationId> left = hopeless_;
    for (std::size_t before = 0; std::exchange(before, left.size()) != left.size();) {
      std::set<LocationId> waiting;
      std::set<LocationId> awaited;
      for (const LocationId id : left) {
        for (const LocationId other : waits_.at(id).on) {
          if (!left.contains(other)) continue;
          waiting.insert(id);
          awaited.insert(other);
        }
      }
      std::erase_if(left, [&](LocationId id) { return !waiting.contains(id) || !awaited.contains(id); });
    }
    for (const LocationId id : left) waits_.at(id).in_cycle = true;
  }

  /// Threads that a program leaves waiting when it exits are no hang, unless they have deadlocked one another.
  void mark_hung() {
    std::set<ProcessId> with_able_main;
    for (const LocationId id : unfinished_) {
      if (trace_.locations[id].is_main && !hopeless_.contains(id)) with_able_main.insert(process_of(id));
    }
    bool has_cycle = false;
    for (const LocationId id : hopeless_) {
      Waiter& wait = waits_.at(id);
      const bool is_held_up = !with_able_main.contains(process_of(id));
      const bool is_in_ring = wait.in_cycle && wait.on != std::vector{id};
      const bool never_gets_lock = is_lock(wait) && !wait.on.empty() && trace_.process_of(id).was_cut;
      wait.is_hung = is_in_ring || (!only_follows(wait) && (is_held_up || never_gets_lock));
      has_cycle |= wait.is_hung && wait.in_cycle;
    }
    // Beside a cycle, a pool that has nothing to do is of no interest.
    for (auto& [id, wait] : waits_) {
      if (has_cycle && !wait.in_cycle && wait.on.empty() && !is_barrier(wait) && !is_mpi(wait)) wait.is_hung = false;
    }
  }

  [[nodiscard]] std::vector<Stuck> listed() const {
    const bool has_hang = std::ranges::any_of(waits_, [](const auto& entry) { return entry.second.is_hung; });
    std::vector<Stuck> all;
    for (const auto& [id, wait] : waits_) {
      if (has_hang ? wait.is_hung : !trace_.complete && trace_.locations[id].cut) all.push_back(wait);
      if (!has_hang && !all.empty()) all.back().in_cycle = false;
    }
    sort_by(all, [&](const Stuck& one) {
      return std::pair(!one.in_cycle, trace_.objects[one.object].kind == ObjectKind::end);
    });
    return all;
  }

  const RunSummary& run_;
  const Trace& trace_;
  Ns shortest_;
  std::map<ProcessId, Ns> ends_;
  std::vector<LocationId> unfinished_;  ///< Those that lasted as long as their process.
  std::map<LocationId, Waiter> waits_;
  std::map<ObjectId, Users> users_;
  std::map<ObjectId, std::vector<Holder>> holders_;
  std::set<LocationId> timekeepers_;
  std::set<LocationId> hopeless_;
  std::map<ProcessId, Ability> abilities_;
};

}  // namespace

std::vector<Stuck> find_stuck(const RunSummary& run) {
  if (!run.trace.knows_endings) return {};
  return HangFinder(run).find();
}

}  // namespace culprit::analysis
