#include "analysis/predict/simulation.hpp"

#include <cmath>
#include <deque>
#include <limits>
#include <queue>

#include "base/parallel.hpp"

namespace culprit::analysis {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

/// Activities that all advance at one rate, so that one clock of progress serves them all.
struct Stream {
  bool needs_core = false;
  double cores = unlimited;  ///< For locations that are confined to some.
  int spread = -1;
  double progress = 0;
  double rate = 1;
  std::priority_queue<std::pair<double, LocationId>, std::vector<std::pair<double, LocationId>>, std::greater<>> due;
};

/// The first stream is the clock. Each spread has the next two.
constexpr std::size_t clock_stream = 0;
constexpr std::size_t stream_of_spread(int spread, bool on_core) { return 1 + 2 * spread + (on_core ? 0 : 1); }

enum class Phase : std::uint8_t { compute, block, open, pass, call_cpu, call_blocked, next };

struct Runner {
  std::size_t step = 0;
  Phase phase = Phase::compute;
  std::size_t stream = 0;  ///< For its CPU time, unless that is spread.
  std::vector<int> spreads;
  std::span<const Delay> delays;  ///< Those that are still to come.
  Ns delayed_off_core = 0;
  Ns gap_begin = 0;          ///< As it was recorded.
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
  Simulation(const Model& model, const Script& script, const ResolvedFix& fix)
      : model_(model),
        script_(script),
        fix_(fix),
        runners_(script.steps.size()),
        gates_(script.gate_needs.size()),
        occupied_(fix.spreads.size()),
        streams_(1) {
    add_streams();
    for (std::size_t gate = 0; gate < gates_.size(); ++gate) gates_[gate].needs = script.gate_needs[gate];
    const auto threads = std::ranges::count_if(
        model.trace.locations, [](const trace::Location& one) { return !one.device && !one.is_profile_only; });
    are_independent_ = streams_.size() == 2 && !model.has_locks && fix.units[all_cores] >= static_cast<double>(threads);
    for (const LocationId id : model.trace.locations.ids()) prepare(id);
  }

  Outcome run() {
    do {
      while (!ready_.empty()) {
        const LocationId id = ready_.front();
        ready_.pop_front();
        advance(id);
      }
    } while (pass_time() || unstick());
    return {end_, std::llround(cpu_)};
  }

 private:
  /// All the cores limit every stream together, and no one of them.
  [[nodiscard]] double limit_of(ResourceId resource) const {
    return resource == all_cores ? unlimited : fix_.units[resource];
  }

  void add_streams() {
    for (int index = 0; index < std::ssize(fix_.spreads); ++index) {
      const std::vector<LocationId>& members = fix_.spreads[index].among;
      const ResourceId first = fix_.resource_of(members.front());
      const bool share_one = std::ranges::all_of(members, [&](LocationId id) { return fix_.resource_of(id) == first; });
      streams_.push_back({.needs_core = true, .cores = share_one ? limit_of(first) : unlimited, .spread = index});
      streams_.push_back({.spread = index});
      for (const LocationId member : members) runners_[member].spreads.push_back(index);
    }
    std::map<ResourceId, std::vector<LocationId>> users;
    for (const LocationId id : model_.trace.locations.ids()) users[fix_.resource_of(id)].push_back(id);
    const std::size_t roomy = streams_.size();
    streams_.push_back({.needs_core = true});
    for (const auto& [resource, own] : users) {
      const bool is_crowded = static_cast<double>(own.size()) > limit_of(resource);
      for (const LocationId id : own) runners_[id].stream = is_crowded ? streams_.size() : roomy;
      if (is_crowded) streams_.push_back({.needs_core = true, .cores = limit_of(resource)});
    }
  }

  void prepare(LocationId id) {
    const Column<Step>& steps = script_.steps[id];
    if (steps.empty()) return;
    const Ns begin = model_.trace.locations[id].begin;
    const Ns from = script_.window.from;
    Runner& runner = runners_[id];
    runner.gap_begin = std::max(begin, from);
    if (const auto delays = fix_.delays.find(id); delays != fix_.delays.end())
      runner.delays = {std::ranges::lower_bound(delays->second, from, {}, &Delay::time), delays->second.end()};
    const bool waits_for_creation = steps.front().passes != 0 && steps.front().begin == begin;
    if (!occupy(id, clock_stream, waits_for_creation ? 0 : static_cast<double>(begin - from), false))
      ready_.push_back(id);
  }

  /// The spread that applies to the location at a recorded time, or -1.
  [[nodiscard]] int spread_at(const Runner& runner, const Step& step, Ns time) const {
    if (runner.spreads.empty() || !fix_.may_spread(step)) return -1;
    const auto found =
        std::ranges::find_if(runner.spreads, [&](int index) { return is_during(fix_.spreads[index].when, time); });
    return found == runner.spreads.end() ? -1 : *found;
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
    for (const int index : runner.spreads) occupied_[index] += is_occupied ? 1 : -1;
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

  [[nodiscard]] bool is_locked(const StepShape& shape, Action action) const {
    return shape.is_exclusive && shape.action == action && !fix_.unlocked.contains(shape.object);
  }

  bool compute(LocationId id, const Step& step) {
    Runner& runner = runners_[id];
    const Ns middle = (runner.gap_begin + std::max(step.begin, runner.gap_begin)) / 2;
    const auto factor = [&](Activity activity) { return fix_.factor(id, step, Part::gap, activity, middle); };
    const double user = factor(Activity::user);
    double left = user;
    for (const auto& [share, activity] : {std::pair(step.kernel_share, Activity::kernel),
                                          {step.fault_share, Activity::fault},
                                          {step.spin_share, Activity::spin},
                                          {step.sync_share, Activity::sync}}) {
      if (share > 0) left += share * (factor(activity) - user);
    }
    double cpu = static_cast<double>(step.cpu) * left;
    for (; !runner.delays.empty() && runner.delays.front().time <= step.begin;
         runner.delays = runner.delays.subspan(1)) {
      cpu += static_cast<double>(runner.delays.front().on_core);
      runner.delayed_off_core += runner.delays.front().off_core;
    }
    const int spread = spread_at(runner, step, middle);
    return occupy(id, spread < 0 ? runner.stream : stream_of_spread(spread, true), cpu, true);
  }

  bool block(LocationId id, const Step& step) {
    const Ns delay = std::exchange(runners_[id].delayed_off_core, 0);
    if (step.blocked + delay == 0) return false;
    const Ns blocked = scaled(step.blocked, fix_.factor(id, step, Part::gap, Activity::blocked, step.begin));
    return occupy(id, clock_stream, static_cast<double>(blocked + delay), true);
  }

  bool act(LocationId id, const Step& step, const StepShape& shape) {
    open(step.opens, id);
    if (is_locked(shape, Action::release)) {
      Lock& lock = locks_[shape.object];
      if (--lock.holders == 0 && !lock.queue.empty()) grant(lock);
    }
    if (step.lag == 0) return false;
    // Where work is spread, a wait for somebody's work is the simulator's to find anew.
    if (!shape.is_idle && shape.action != Action::acquire && spread_at(runners_[id], step, step.begin) >= 0)
      return false;
    const double factor =
        fix_.factor(id, step, Part::wait, shape.is_idle ? Activity::idle : Activity::wait, step.begin);
    return occupy(id, clock_stream, static_cast<double>(step.lag) * factor, false);
  }

  bool pass(LocationId id, const Step& step, const StepShape& shape) {
    if (!is_locked(shape, Action::acquire)) return !fix_.unlocked.contains(shape.via) && wait_at(step.passes, id);
    Lock& lock = locks_[shape.object];
    if (lock.holders == 0) {
      lock.holders = 1;
      return false;
    }
    lock.queue.push_back(id);
    return runners_[id].is_stuck = true;
  }

  [[nodiscard]] bool is_working_sleep(const StepShape& shape) const {
    const trace::Code& code = model_.trace.code;
    return model_.working_sleeps.contains(code.function_of(code.site(shape.stack)));
  }

  bool spend_call(LocationId id, const Step& step, const StepShape& shape, bool on_core) {
    const Ns amount = on_core ? step.call_cpu : step.call_blocked;
    if (amount == 0) return false;
    const Runner& runner = runners_[id];
    const Ns middle = (step.begin + step.end) / 2;
    std::size_t stream = on_core ? runner.stream : clock_stream;
    const int spread = is_busy(shape.activity) ? spread_at(runner, step, middle) : -1;
    if (spread >= 0 && (on_core || is_working_sleep(shape))) stream = stream_of_spread(spread, on_core);
    return occupy(id, stream, static_cast<double>(amount) * fix_.factor(id, step, Part::call, shape.activity, middle),
                  !shape.is_idle);
  }

  /// Takes the location on until it needs time or another location.
  void advance(LocationId id) {
    Runner& runner = runners_[id];
    const Column<Step>& steps = script_.steps[id];
    set_occupied(runner, false);
    while (runner.step < steps.size()) {
      const Step& step = steps[runner.step];
      const StepShape& shape = model_.shape(step);
      const Phase phase = runner.phase;
      runner.phase = static_cast<Phase>(static_cast<int>(phase) + 1);
      bool stops = false;
      switch (phase) {
        case Phase::compute: stops = compute(id, step); break;
        case Phase::block: stops = block(id, step); break;
        case Phase::open: stops = act(id, step, shape); break;
        case Phase::pass: stops = pass(id, step, shape); break;
        case Phase::call_cpu: stops = spend_call(id, step, shape, true); break;
        case Phase::call_blocked: stops = spend_call(id, step, shape, false); break;
        case Phase::next:
          ++runner.step;
          runner.phase = Phase::compute;
          runner.gap_begin = std::max(runner.gap_begin, step.end);
          break;
      }
      if (stops) return;
    }
    if (model_.sets_end[id] != 0) end_ = std::max<Ns>(end_, std::llround(now_ + runner.clock));
  }

  void set_rates() {
    double demand = 0;
    for (Stream& stream : streams_) {
      if (stream.due.empty()) continue;
      const auto count = static_cast<double>(stream.due.size());
      stream.rate = std::min(1.0, stream.cores / count);
      if (stream.spread >= 0) {
        const std::size_t sharers = streams_[stream_of_spread(stream.spread, true)].due.size() +
                                    streams_[stream_of_spread(stream.spread, false)].due.size();
        const int idle_slots = std::max(fix_.spreads[stream.spread].slots - occupied_[stream.spread], 0);
        stream.rate = std::min(stream.rate + idle_slots / static_cast<double>(sharers), stream.cores / count);
      }
      if (stream.needs_core) demand += stream.rate * count;
    }
    const double cores = fix_.units[all_cores];
    if (demand <= cores) return;
    for (Stream& stream : streams_) {
      if (stream.needs_core) stream.rate *= cores / demand;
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
    const auto step_of = [&](LocationId id) -> const Step& { return script_.steps[id][runners_[id].step]; };
    for (std::size_t index = 0; index < runners_.size(); ++index) {
      const LocationId id(index);
      if (runners_[id].is_stuck && (!behind || step_of(id).end < step_of(behind).end)) behind = id;
    }
    if (!behind) return false;
    const Step& step = step_of(behind);
    const auto lock = locks_.find(model_.shape(step).object);
    if (lock != locks_.end() && std::erase(lock->second.queue, behind) > 0) ++lock->second.holders;
    LocationId* link = &gates_[step.passes].waiter;
    while (*link && *link != behind) link = &runners_[*link].next_at_gate;
    if (*link) *link = runners_[behind].next_at_gate;
    wake(behind);
    return true;
  }

  const Model& model_;
  const Script& script_;
  const ResolvedFix& fix_;
  Table<LocationId, Runner> runners_;
  std::vector<GateState> gates_;
  std::vector<int> occupied_;    ///< For each spread, how many of its members are.
  std::vector<Stream> streams_;  ///< After the spreads', one for all with room and one for each crowded resource.
  std::map<ObjectId, Lock> locks_;
  std::deque<LocationId> ready_;
  /// With nothing shared, each location can run on until it needs another, which is far quicker than taking turns.
  bool are_independent_ = false;
  double now_ = 0;
  double cpu_ = 0;
  Ns end_ = 0;
};

}  // namespace

std::vector<Outcome> simulate(const Model& model, const ResolvedFix& fix) {
  const std::vector<Script>& scripts = model.steps.scripts;
  std::vector<Outcome> outcomes(scripts.size());
  for_each_on_cores(scripts.size(), [&](std::size_t i) { outcomes[i] = Simulation(model, scripts[i], fix).run(); });
  return outcomes;
}

}  // namespace culprit::analysis
