#include "analysis/patterns/flow.hpp"

#include <numeric>

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// However short the bursts, work this long between two calls is one.
constexpr Ns longest_moment = 100 * microsecond;
/// Work is only the moment between two calls if the usual burst is this many times longer.
constexpr Ns burst_over_moment = 8;
/// Beside bursts that are this many times longer still, a moment may last up to `longest_slow_moment`.
constexpr Ns burst_over_slow_moment = 50;
constexpr Ns longest_slow_moment = 5 * longest_moment;
/// An actor with this many times less work than the busiest has no say in how long a burst usually is.
constexpr Ns busiest_over_least_work = 20;
/// An actor's longest burst is taken for its set-up only if it has more bursts than the first of these, and as many
/// long ones as the second.
constexpr std::size_t least_bursts_with_set_up = 8;
constexpr std::size_t least_long_bursts_with_set_up = 4;

bool is_collective(const trace::Object& object) {
  if (object.kind != ObjectKind::handoff) return object.kind == ObjectKind::barrier;
  return object.wait == WaitKind::barrier || object.wait == WaitKind::idle || object.wait >= WaitKind::all_to_all;
}

/// A queue's lock is the one that is taken around a notify or a wait on a condition.
std::set<ObjectId> find_queue_locks(const Flow& flow) {
  const Trace& trace = *flow.trace;
  std::set<ObjectId> locks;
  for (const LocationId id : flow.scope.locations) {
    ObjectId latest;
    for (const Step& step : (*flow.steps)[id]) {
      const StepShape& call = flow.model->shape(step);
      if (step.work() + (call.blocks() ? step.call_cpu + step.call_blocked : 0) > longest_moment) latest = {};
      if (!call.object) continue;
      const trace::Object& object = trace.objects[call.object];
      if (call.action == Action::acquire) latest = call.object;
      if (call.action == Action::acquire && object.guards_queue) locks.insert(call.object);
      if (latest && call.action == Action::notify && object.kind == ObjectKind::condition) locks.insert(latest);
    }
  }
  return locks;
}

struct GateUse {
  std::vector<Place> openers;
  std::vector<Place> passers;
  ObjectId via;
  bool is_rendezvous = false;
};

class Builder {
 public:
  explicit Builder(Flow& flow) : flow_(flow), trace_(*flow.trace) {
    if (!flow.scope.is_of_ranks) queue_locks_ = find_queue_locks(flow);
  }

  void add(LocationId id) {
    const trace::Location& location = trace_.locations[id];
    const auto index = static_cast<std::uint32_t>(flow_.actors.size());
    Actor& actor = flow_.actors.emplace_back(Actor{.location = id, .origin = location.created_at});
    actor.delay = flow_.scope.time.within(flow_.from(), location.begin);
    Burst burst{.begin = clamp(location.begin)};
    for (const Step& step : (*flow_.steps)[id]) {
      const StepShape& call = flow_.model->shape(step);
      const bool is_last = &step == &(*flow_.steps)[id].back();
      if (!is_last && is_left_out(step, burst)) continue;
      burst.cpu += step.work();
      burst.active += step.work() + step.blocked;
      if (!flow_.scope.is_of_ranks) flow_.overhead += scaled(step.cpu, step.sync_share);
      if (!is_sync(call) && !is_last) {
        burst.cpu += step.call_cpu;
        burst.active += step.call_cpu + step.call_blocked + (call.is_idle ? step.lag : step.ready - step.begin);
        continue;
      }
      finish(step, burst);
      note_gates(step, {index, static_cast<std::uint32_t>(actor.bursts.size())});
      if (call.wakes_all && burst.sync == SyncKind::give)
        broadcasts_.push_back({index, static_cast<std::uint32_t>(actor.bursts.size())});
      if (call.paradigm == Paradigm::threads && burst.sync == SyncKind::take && where(burst).second)
        awaited_.insert(where(burst));
      actor.bursts.push_back(burst);
      burst = {.begin = burst.resumed};
    }
    // So that something follows the last call.
    actor.bursts.push_back({burst.begin, burst.begin, burst.begin, burst.begin});
  }

  void connect() {
    for (auto& [number, gate] : gates_) {
      if (gate.openers.empty() || gate.passers.empty() || !gate.via) continue;
      const trace::Object& object = trace_.objects[gate.via];
      const bool is_meeting = gate.is_rendezvous || is_collective(object) || gate.openers.size() > 1;
      for (const Place place : gate.passers) {
        burst_at(place).lag = 0;
        if (!is_meeting) add_handoff(gate.openers.front(), place, object);
      }
      if (is_meeting) flow_.meetings.push_back({std::move(gate.openers), std::move(gate.passers)});
    }
    // A broadcast from where others wait is a barrier, also at those times when they only spin and it wakes nobody.
    for (const Place place : broadcasts_) {
      if (awaited_.contains(where(burst_at(place)))) burst_at(place).sync = SyncKind::meet;
    }
    if (flow_.scope.restarts) add_restarts();
    flow_.folded_share = ratio(folded_calls_, calls_);
    flow_.bulk_share = ratio(in_bulk_, flow_.overhead);
  }

 private:
  [[nodiscard]] Ns clamp(Ns time) const { return std::clamp(time, flow_.from(), flow_.to()); }
  Burst& burst_at(Place place) { return flow_.actors[place.actor].bursts[place.burst]; }

  [[nodiscard]] std::pair<ObjectId, FunctionId> where(const Burst& burst) const {
    return {burst.object, trace_.code.line_of(burst.stack).first};
  }

  /// Who started whom matters however long ago it was.
  [[nodiscard]] bool is_left_out(const Step& step, const Burst& open) const {
    const StepShape& call = flow_.model->shape(step);
    return flow_.scope.is_excerpt && (step.end < flow_.from() || open.begin >= flow_.to()) &&
           (!call.object || trace_.objects[call.object].kind != ObjectKind::start);
  }

  [[nodiscard]] bool is_sync(const StepShape& call) const {
    if ((call.paradigm == Paradigm::mpi) != flow_.scope.is_of_ranks) return false;
    if (call.action <= Action::release) return queue_locks_.contains(call.object);
    return call.action != Action::sleep && call.action != Action::io;
  }

  [[nodiscard]] SyncKind sync_kind_of(const Step& step) const {
    const StepShape& call = flow_.model->shape(step);
    const ObjectId object = call.object ? call.object : call.via;
    if (call.action <= Action::release) return call.action == Action::acquire ? SyncKind::queue : SyncKind::other;
    if (call.is_rendezvous || (object && is_collective(trace_.objects[object]))) return SyncKind::meet;
    if (call.action == Action::notify) return SyncKind::give;
    return call.action == Action::await ? SyncKind::take : SyncKind::other;
  }

  void finish(const Step& step, Burst& burst) {
    const StepShape& call = flow_.model->shape(step);
    const Cover& time = flow_.scope.time;
    burst.end = std::max(clamp(step.begin), burst.begin);
    burst.resumed = std::max(clamp(step.end), burst.end);
    burst.ready = std::clamp(step.ready, burst.end, burst.resumed);
    burst.time = time.within(burst.begin, burst.end);
    burst.active = std::min(burst.active, burst.time);
    burst.cpu = std::min(burst.cpu, burst.active);
    burst.lag = call.open_ended || (flow_.scope.restarts && !call.folded) ? 0 : time.within(burst.end, burst.ready);
    std::tie(burst.object, burst.stack) = std::tie(call.object, call.stack);
    burst.count = call.folded ? std::max(call.count, 1U) : 1;
    burst.sync = sync_kind_of(step);
    const Ns overhead =
        std::min(call.is_overhead() ? step.call_cpu + step.call_blocked : 0, time.within(burst.ready, burst.resumed));
    flow_.overhead += overhead;
    in_bulk_ += call.transfer == Transfer::volume ? overhead : 0;
    calls_ += burst.count;
    folded_calls_ += call.folded ? burst.count : 0;
  }

  void note_gates(const Step& step, Place place) {
    if (step.opens != 0) gates_[step.opens].openers.push_back(place);
    if (step.passes == 0) return;
    gates_[step.passes].passers.push_back(place);
    gates_[step.passes].via = flow_.model->shape(step).via;
    gates_[step.passes].is_rendezvous = flow_.model->shape(step).is_rendezvous;
  }

  void add_handoff(Place from, Place to, const trace::Object& object) {
    using Kind = Handoff::Kind;
    const bool is_named = object.kind == ObjectKind::handoff;
    Kind kind = is_named && object.wait == WaitKind::late_receiver ? Kind::consent : Kind::data;
    if (object.kind == ObjectKind::start || (is_named && object.wait == WaitKind::start_stop)) kind = Kind::start;
    if (object.kind == ObjectKind::end || (is_named && object.wait == WaitKind::join)) kind = Kind::end;
    if (from.actor == to.actor) return;
    flow_.handoffs.push_back({from, to, kind});
    if (kind != Kind::start || flow_.scope.is_of_ranks) return;
    flow_.actors[to.actor].parent = static_cast<int>(from.actor);
    flow_.actors[to.actor].delay = 0;
  }

  void add_restarts() {
    for (const auto& [from, to] : flow_.scope.time.intervals()) {
      Meeting& meeting = flow_.meetings.emplace_back();
      for (std::uint32_t i = 0; i < flow_.actors.size(); ++i) {
        const std::vector<Burst>& bursts = flow_.actors[i].bursts;
        const auto next = std::ranges::upper_bound(bursts, from, {}, &Burst::end);
        if (next != bursts.begin() && next != bursts.end() && next->begin >= from)
          meeting.arrivals.push_back({i, static_cast<std::uint32_t>(next - bursts.begin() - 1)});
      }
      meeting.departures = meeting.arrivals;
      for (const Place place : meeting.arrivals) burst_at(place).sync = SyncKind::meet;
    }
  }

  Flow& flow_;
  const Trace& trace_;
  std::set<ObjectId> queue_locks_;
  std::map<Gate, GateUse> gates_;
  std::vector<Place> broadcasts_;
  std::set<std::pair<ObjectId, FunctionId>> awaited_;
  Ns in_bulk_ = 0;
  std::int64_t calls_ = 0;
  std::int64_t folded_calls_ = 0;
};

/// Half of the actor's work is in bursts that are no longer than this. Its longest one may be its set-up.
Ns usual_burst(const Actor& actor) {
  std::vector<Ns> times;
  times.reserve(actor.bursts.size());
  for (const Burst& burst : actor.bursts) times.push_back(burst.active);
  std::ranges::sort(times);
  if (times.size() > least_bursts_with_set_up && times[times.size() - least_long_bursts_with_set_up] > longest_moment)
    times.pop_back();
  Ns left = std::accumulate(times.begin(), times.end(), Ns{0}) / 2;
  for (const Ns time : times) {
    if ((left -= time) < 0) return time;
  }
  return 0;
}

}  // namespace

Ns Flow::work() const {
  Ns sum = 0;
  for (const Actor& actor : actors) sum += actor.work;
  return sum;
}

Ns Flow::cpu() const {
  Ns sum = 0;
  for (const Actor& actor : actors) {
    for (const Burst& burst : actor.bursts) sum += burst.cpu;
  }
  return sum;
}

void find_long_bursts(Flow& flow) {
  std::vector<Ns> usual;
  Ns most = 0;
  for (Actor& actor : flow.actors) {
    for (const Burst& burst : actor.bursts) actor.work += burst.time;
    most = std::max(most, actor.work);
  }
  for (const Actor& actor : flow.actors) {
    if (actor.work * busiest_over_least_work >= most) usual.push_back(usual_burst(actor));
  }
  const Ns typical = median(usual);
  const Ns least = std::max({std::min(typical / burst_over_moment, longest_moment),
                             std::min(typical / burst_over_slow_moment, longest_slow_moment), Ns{1}});
  for (Actor& actor : flow.actors) {
    for (std::uint32_t i = 0; i < actor.bursts.size(); ++i) {
      if ((actor.bursts[i].is_long = actor.bursts[i].active >= least)) actor.long_bursts.push_back(i);
    }
  }
}

void add_long_bursts(const Actor& actor, Intervals& intervals) {
  for (const std::uint32_t i : actor.long_bursts) intervals.emplace_back(actor.bursts[i].begin, actor.bursts[i].end);
}

std::vector<std::uint32_t> number_gaps(const Actor& actor) {
  std::vector<std::uint32_t> gaps;
  gaps.reserve(actor.bursts.size());
  for (std::uint32_t gap = 0; const Burst& burst : actor.bursts) gaps.push_back(gap += burst.is_long ? 1 : 0);
  return gaps;
}

Flow flow_of(const Trace& trace, const Model& model, Scope scope) {
  Flow flow{&trace, &model, &model.typical().steps, std::move(scope)};
  flow.cores = model.cores();
  Builder builder(flow);
  for (const LocationId id : flow.scope.locations) builder.add(id);
  for (Actor& actor : flow.actors) actor.team = model.teams[actor.location];
  builder.connect();
  find_long_bursts(flow);
  if (!flow.scope.is_of_ranks) find_room(flow);
  return flow;
}

}  // namespace culprit::analysis
