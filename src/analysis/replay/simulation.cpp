#include "analysis/replay/simulation.hpp"

#include <cmath>
#include <deque>
#include <limits>
#include <queue>

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

/// Activities that all advance at one rate, so that one clock of progress serves them all.
struct Stream {
  bool needs_core = false;
  double cores = unlimited;  ///< For locations bound to some.
  int sharing = -1;
  double progress = 0;
  double rate = 1;
  std::priority_queue<std::pair<double, LocationId>, std::vector<std::pair<double, LocationId>>, std::greater<>> due;
};

/// The cores that some locations may use.
struct Binding {
  trace::HostId host;
  double cores;
  int first_core = 0;
  auto operator<=>(const Binding&) const = default;
};

enum class Phase : std::uint8_t { compute, block, gather, open, pass, call_cpu, call_blocked, next };

struct Runner {
  std::size_t step = 0;
  Phase phase = Phase::compute;
  std::size_t stream = 0;  ///< For its CPU time, unless that is shared.
  std::vector<int> sharings;
  double factor = 1;
  bool drops_lag = false;
  bool drops_sync = false;
  bool is_occupied = false;  ///< Busy, and so unable to take a share.
  bool is_stuck = false;
  double clock = 0;  ///< Its own, where the locations are independent.
  LocationId next_at_gate;
};

struct GateState {
  std::uint32_t needs = 0;
  LocationId waiter;  ///< The latest to come.
  double opened = 0;
};

struct Lock {
  int holders = 0;
  std::deque<LocationId> queue;
};

class Simulation {
 public:
  explicit Simulation(const Scenario& scenario)
      : scenario_(scenario),
        fix_(scenario.fix),
        runners_(scenario.steps.size()),
        ends_(scenario.steps.size()),
        gates_(scenario.gate_needs.size()),
        occupied_(fix_.sharings.size()),
        streams_(1) {
    for (int index = 0; index < std::ssize(fix_.sharings); ++index) {
      const std::vector<LocationId>& members = fix_.sharings[index].members;
      const Binding first = binding_of(members.front());
      const bool is_bound = std::ranges::all_of(members, [&](LocationId id) { return binding_of(id) == first; });
      streams_.push_back({true, is_bound ? first.cores : unlimited, index});
      streams_.push_back({.sharing = index});
      for (const LocationId member : members) runners_[member].sharings.push_back(index);
    }
    std::map<Binding, std::vector<LocationId>> bindings;
    for (const LocationId id : scenario.trace.locations.ids()) bindings[binding_of(id)].push_back(id);
    const std::size_t roomy = streams_.size();
    streams_.push_back({true});
    for (const auto& [binding, bound] : bindings) {
      const bool is_crowded = static_cast<double>(bound.size()) > binding.cores;
      for (const LocationId id : bound) runners_[id].stream = is_crowded ? streams_.size() : roomy;
      if (is_crowded) streams_.push_back({true, binding.cores});
    }
    for (std::size_t gate = 0; gate < gates_.size(); ++gate) gates_[gate].needs = scenario.gate_needs[gate];
    are_independent_ =
        streams_.size() == 2 && !scenario.has_locks && scenario.cores >= static_cast<double>(runners_.size());
    for (const LocationId id : scenario.trace.locations.ids()) prepare(id);
  }

  Outcome run() {
    do {
      while (!ready_.empty()) {
        const LocationId id = ready_.front();
        ready_.pop_front();
        advance(id);
      }
    } while (pass_time() || unstick());
    return {std::move(ends_), std::llround(cpu_)};
  }

 private:
  [[nodiscard]] Binding binding_of(LocationId id) const {
    const trace::Location& location = scenario_.trace.locations[id];
    const trace::HostId host = scenario_.trace.process_of(id).host;
    const double all = scenario_.host_cores[host];
    if (location.cores > 0 && location.cores < all && !fix_.unbound)
      return {host, 1.0 * location.cores, location.first_core};
    return {host, scenario_.host_cores.size() > 1 ? all : unlimited};
  }

  void prepare(LocationId id) {
    const trace::Location& location = scenario_.trace.locations[id];
    const Column<Step>& steps = scenario_.steps[id];
    if (steps.empty()) return;
    Runner& runner = runners_[id];
    if (const auto factor = fix_.time_factors.find(id); factor != fix_.time_factors.end())
      runner.factor = factor->second;
    runner.drops_lag = fix_.no_sync || fix_.without_lag.contains(id);
    // At a lock this hot, even the takings that do not wait are slowed by the other threads.
    runner.drops_sync = fix_.no_sync || (!fix_.free_locks.empty() && std::ranges::any_of(steps, [&](const Step& step) {
                          return step.call.folded && step.call.contended && is_free(step.call);
                        }));
    const bool waits_for_creation = steps.front().passes != 0 && steps.front().call.begin == location.begin;
    if (!occupy(id, 0, waits_for_creation ? 0 : static_cast<double>(location.begin - scenario_.from), false))
      ready_.push_back(id);
  }

  [[nodiscard]] bool is_free(const Call& call) const {
    return call.action <= Action::release && (fix_.free_locks.contains(call.object) || (fix_.no_spin && call.spins));
  }

  /// The sharing that applies to the location at a recorded time, or -1.
  [[nodiscard]] int sharing_at(const Runner& runner, const Step& step, Ns time) const {
    if (step.under_lock && fix_.free_locks.empty()) return -1;
    for (const int index : runner.sharings) {
      const auto& intervals = fix_.sharings[index].intervals;
      const auto after = std::ranges::upper_bound(intervals, time, {}, &std::pair<Ns, Ns>::first);
      if (intervals.empty() || (after != intervals.begin() && time <= std::prev(after)->second)) return index;
    }
    return -1;
  }

  bool occupy(LocationId id, std::size_t stream, double amount, bool is_busy) {
    if (amount <= 0) return false;
    if (streams_[stream].needs_core) cpu_ += amount;
    if (are_independent_) {
      runners_[id].clock += amount;
      return false;
    }
    streams_[stream].due.emplace(streams_[stream].progress + amount, id);
    if (is_busy) set_occupied(runners_[id], true);
    return true;
  }

  void set_occupied(Runner& runner, bool is_occupied) {
    if (std::exchange(runner.is_occupied, is_occupied) == is_occupied) return;
    for (const int index : runner.sharings) occupied_[index] += is_occupied ? 1 : -1;
  }

  bool wait_at(Gate gate, LocationId id) {
    Runner& runner = runners_[id];
    GateState& state = gates_[gate];
    runner.clock = std::max(runner.clock, state.opened);
    if (state.needs == 0) return false;
    runner.next_at_gate = std::exchange(state.waiter, id);
    return runner.is_stuck = true;
  }

  void wake(LocationId id) {
    runners_[id].is_stuck = false;
    ready_.push_back(id);
  }

  void open(Gate gate, LocationId opener) {
    GateState& state = gates_[gate];
    if (state.needs == 0) return;
    state.opened = std::max(state.opened, runners_[opener].clock);
    if (--state.needs > 0) return;
    for (LocationId id = std::exchange(state.waiter, {}); id; id = runners_[id].next_at_gate) {
      runners_[id].clock = std::max(runners_[id].clock, state.opened);
      wake(id);
    }
  }

  void grant(Lock& lock) {
    ++lock.holders;
    wake(lock.queue.front());
    lock.queue.pop_front();
  }

  [[nodiscard]] std::pair<Ns, Ns> delay_at(LocationId id) const {
    return fix_.delays.empty() ? std::pair<Ns, Ns>() : value_at(fix_.delays, {id, runners_[id].step});
  }

  bool compute(LocationId id, const Step& step) {
    const Runner& runner = runners_[id];
    const Ns cpu = step.work + (fix_.no_spin ? 0 : step.spin) + (runner.drops_sync ? 0 : step.sync) +
                   (fix_.no_faults ? 0 : step.faults) + delay_at(id).first;
    const int sharing = sharing_at(runner, step, step.gap_middle);
    return occupy(id, sharing < 0 ? runner.stream : 1 + 2 * sharing, static_cast<double>(cpu) * runner.factor, true);
  }

  bool act(LocationId id, const Step& step) {
    open(step.opens, id);
    if (step.exclusive && step.call.action == Action::release && !fix_.free_locks.contains(step.call.object)) {
      Lock& lock = locks_[step.call.object];
      if (--lock.holders == 0 && !lock.queue.empty()) grant(lock);
    }
    const Runner& runner = runners_[id];
    const bool is_lock = step.call.action == Action::acquire;
    const bool drops =
        is_lock ? is_free(step.call) : runner.drops_lag || sharing_at(runner, step, step.call.begin) >= 0;
    return !drops && occupy(id, 0, static_cast<double>(step.lag), false);
  }

  bool pass(LocationId id, const Step& step) {
    if (!step.exclusive || step.call.action != Action::acquire || fix_.free_locks.contains(step.call.object)) {
      return wait_at(step.passes, id);
    }
    Lock& lock = locks_[step.call.object];
    if (lock.holders == 0) {
      lock.holders = 1;
      return false;
    }
    lock.queue.push_back(id);
    return runners_[id].is_stuck = true;
  }

  bool spend_call(LocationId id, const Step& step, bool on_cpu) {
    const Call& call = step.call;
    const Ns amount = on_cpu ? step.call_cpu : step.call_blocked;
    if (amount == 0 || is_free(call) || fix_.free_calls.contains(call.stack) ||
        (fix_.no_spin && call.action == Action::yield))
      return false;
    const bool is_blocking = step.parts.blocking > 0;
    const Runner& runner = runners_[id];
    const bool is_dropped =
        step.transfer != Transfer::none ? fix_.free_transfers.contains(step.transfer) : runner.drops_lag;
    if (is_dropped && !is_blocking && step.parts.overhead > 0 && step.parts.idle == 0) return false;
    std::size_t stream = on_cpu ? runner.stream : 0;
    if (const int sharing = is_blocking ? sharing_at(runner, step, (call.begin + call.end) / 2) : -1; sharing >= 0) {
      const trace::Code& code = scenario_.trace.code;
      if (on_cpu || fix_.sharings[sharing].working_sleeps.contains(code.function_of(code.site(call.stack)))) {
        stream = 1 + 2 * sharing + (on_cpu ? 0 : 1);
      }
    }
    return occupy(id, stream, static_cast<double>(amount) * (is_blocking ? runner.factor : 1), step.parts.idle == 0);
  }

  /// Takes the location on until it needs time or another location.
  void advance(LocationId id) {
    Runner& runner = runners_[id];
    const Column<Step>& steps = scenario_.steps[id];
    set_occupied(runner, false);
    while (runner.step < steps.size()) {
      const Step& step = steps[runner.step];
      const Phase phase = runner.phase;
      runner.phase = static_cast<Phase>(static_cast<int>(phase) + 1);
      bool stops = false;
      switch (phase) {
        case Phase::compute: stops = compute(id, step); break;
        case Phase::block: stops = occupy(id, 0, static_cast<double>(step.unseen + delay_at(id).second), true); break;
        case Phase::gather: stops = wait_at(step.gathers, id); break;
        case Phase::open: stops = act(id, step); break;
        case Phase::pass: stops = pass(id, step); break;
        case Phase::call_cpu: stops = spend_call(id, step, true); break;
        case Phase::call_blocked: stops = spend_call(id, step, false); break;
        case Phase::next:
          ++runner.step;
          runner.phase = Phase::compute;
          break;
      }
      if (stops) return;
    }
    ends_[id] = std::llround(now_ + runner.clock);
  }

  void set_rates() {
    double demand = 0;
    for (Stream& stream : streams_) {
      if (stream.due.empty()) continue;
      const auto count = static_cast<double>(stream.due.size());
      stream.rate = std::min(1.0, stream.cores / count);
      if (stream.sharing >= 0) {
        const auto sharers = static_cast<double>(streams_[1 + 2 * stream.sharing].due.size() +
                                                 streams_[2 + 2 * stream.sharing].due.size());
        stream.rate += std::max(fix_.sharings[stream.sharing].slots - occupied_[stream.sharing], 0) / sharers;
        stream.rate = std::min(stream.rate, stream.cores / count);
      }
      if (stream.needs_core) demand += stream.rate * count;
    }
    if (demand <= scenario_.cores) return;
    for (Stream& stream : streams_) {
      if (stream.needs_core) stream.rate *= scenario_.cores / demand;
    }
  }

  /// Moves on to the end of the next activity, if there is one.
  bool pass_time() {
    set_rates();
    Stream* first = nullptr;
    double wait = unlimited;
    for (Stream& stream : streams_) {
      const double own = stream.due.empty() ? unlimited : (stream.due.top().first - stream.progress) / stream.rate;
      if (own < wait) first = &stream;
      wait = std::min(wait, own);
    }
    if (first == nullptr) return false;
    wait = std::max(wait, 0.0);
    now_ += wait;
    for (Stream& stream : streams_) {
      if (!stream.due.empty()) stream.progress += wait * stream.rate;
    }
    ready_.push_back(first->due.top().second);
    first->due.pop();
    return true;
  }

  /// A new order of locking can deadlock against a recorded dependency. The location that is furthest behind goes on.
  bool unstick() {
    LocationId behind;
    const auto step_of = [&](LocationId id) -> const Step& { return scenario_.steps[id][runners_[id].step]; };
    for (std::size_t index = 0; index < runners_.size(); ++index) {
      const LocationId id(index);
      if (runners_[id].is_stuck && (!behind || step_of(id).call.end < step_of(behind).call.end)) behind = id;
    }
    if (!behind) return false;
    const Step& step = step_of(behind);
    if (const auto lock = locks_.find(step.call.object);
        lock != locks_.end() && std::erase(lock->second.queue, behind) > 0) {
      ++lock->second.holders;
    }
    for (const Gate gate : {step.gathers, step.passes}) {
      LocationId* link = &gates_[gate].waiter;
      while (*link && *link != behind) link = &runners_[*link].next_at_gate;
      if (*link) *link = runners_[behind].next_at_gate;
    }
    wake(behind);
    return true;
  }

  const Scenario& scenario_;
  const Fix& fix_;
  Table<LocationId, Runner> runners_;
  Table<LocationId, Ns> ends_;
  std::vector<GateState> gates_;
  std::vector<int> occupied_;
  std::vector<Stream> streams_;  ///< The clock, two for each sharing, and one for each crowded binding.
  std::map<ObjectId, Lock> locks_;
  std::deque<LocationId> ready_;
  /// With nothing shared, each location can run on until it needs another, which is far quicker than taking turns.
  bool are_independent_ = false;
  double now_ = 0;
  double cpu_ = 0;
};

}  // namespace

Outcome simulate(const Scenario& scenario) { return Simulation(scenario).run(); }

}  // namespace culprit::analysis
