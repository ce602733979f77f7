#include "analysis/predict/steps.hpp"

#include "base/flat_map.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Names a gate in the same way on every partition, until they are numbered on the first. 0 is none.
using GateName = std::uint64_t;

GateName gate_after(LocationId location, std::size_t call) {
  return GateName{1} << 63U | GateName{location.index} << 30U | call;
}

GateName gate_of(const Dependency& one) {
  if (one.role != Dependency::Role::follows) return GateName{3} << 62U | GateName{one.object.index} << 30U | one.number;
  return one.peer ? gate_after(one.peer, one.number) : 0;
}

/// A step on its way to the first partition.
struct Draft {
  LocationId location;
  StepShape shape;
  Step step;
  GateName opens = 0;
  GateName passes = 0;
};

/// Makes one lane's steps for one window.
template <class Emit>
class StepMaker {
 public:
  StepMaker(const Settings& settings, const Lane& lane, const Window& window, Emit emit)
      : settings_(settings),
        lane_(lane),
        emit_(emit),
        from_(std::max(window.from, lane.location.begin)),
        to_(std::min(window.to, lane.location.end)) {}

  void make() {
    if (from_ > to_ || (from_ == to_ && lane_.location.begin < lane_.location.end)) return;
    const std::size_t first = from_ > lane_.location.begin ? lane_.call_after(from_) : 0;
    std::size_t last = lane_.call_after(to_);
    if (last < lane_.rows.size() && lane_.rows[last].begin <= to_) ++last;
    take_held_locks(first, last);
    for_each_call(lane_, first, last, [&](std::size_t i, const Wait* wait) { add_call(i, wait); });
    Draft end = after_gap(to_);
    // A lock that is still held would keep out those that got it earlier in the run.
    for (const ObjectId lock : held_) {
      end.shape = {.object = lock, .action = Action::release, .is_exclusive = true};
      emit_(std::exchange(end, instant(to_)));
    }
    emit_(end);
  }

 private:
  [[nodiscard]] Draft instant(Ns time) const {
    return {.location = lane_.id, .step = {.begin = time, .ready = time, .end = time}};
  }

  /// Finds the window's exclusive holds, and takes the locks that were held when it began.
  void take_held_locks(std::size_t first, std::size_t last) {
    for (const Hold& hold : std::ranges::subrange(std::ranges::lower_bound(lane_.holds, first, {}, &Hold::release_call),
                                                  lane_.holds.end())) {
      if (hold.is_shared || hold.acquire_call >= last || lane_.rows[hold.acquire_call].end > to_) continue;
      holds_[hold.acquire_call] = holds_[hold.release_call] = &hold;
      if (hold.release_call >= last) held_.push_back(hold.lock);
      if (hold.acquire_call >= first) continue;
      Draft taking = instant(from_);
      taking.shape = {.object = hold.lock, .action = Action::acquire, .is_exclusive = true};
      emit_(taking);
    }
  }

  Draft after_gap(Ns end) {
    const GapTime gap = gap_time(lane_, now_, end);
    Draft draft = instant(end);
    Step& step = draft.step;
    step.cpu = gap.cpu() - gap.measuring;
    step.blocked = gap.blocked;
    step.kernel_share = static_cast<float>(ratio(gap.kernel, step.cpu));
    step.fault_share = static_cast<float>(ratio(gap.fault, step.cpu));
    step.spin_share = static_cast<float>(ratio(gap.spin, step.cpu));
    step.sync_share = static_cast<float>(ratio(gap.sync, step.cpu));
    return draft;
  }

  void add_call(std::size_t index, const Wait* wait) {
    const Call call = lane_.calls[index];
    Draft draft = after_gap(std::max(call.begin, from_));
    now_ = std::min(call.end, to_);
    draft.shape = {.stack = call.stack,
                   .object = call.object,
                   .action = call.action,
                   .paradigm = call.paradigm,
                   .folded = call.folded,
                   .open_ended = call.open_ended,
                   .wakes_all = call.wakes_all};
    draft.step.begin = draft.step.ready = draft.step.end = call.begin;
    add_gates(call, index, draft);
    draft.shape.count = call.count;
    draft.step.ready = wait == nullptr ? call.begin : wait->until;
    draft.step.end = call.end;
    add_times(call, index, wait, draft);
    emit_(draft);
  }

  /// Emits a step for each dependency but the last.
  void add_gates(const Call& call, std::size_t index, Draft& draft) {
    const std::span<const Dependency> all = lane_.dependencies_of(index);
    draft.shape.is_rendezvous = call.action != Action::meet && call.paradigm == Paradigm::threads && !all.empty() &&
                                all.back().role == Dependency::Role::meets;
    if (call.action != Action::meet && !draft.shape.is_rendezvous) draft.opens = gate_after(lane_.id, index);
    for (const Dependency& one : all) {
      if (one.number == Dependency::unknown_call || call.action == Action::acquire) continue;
      const bool gives = one.role == Dependency::Role::gives || one.role == Dependency::Role::meets;
      const bool takes = one.role != Dependency::Role::gives && one.released <= std::min(call.end, to_);
      if (draft.passes != 0 || (gives && draft.opens != 0)) {
        emit_(draft);
        draft = {.location = lane_.id, .shape = draft.shape, .step = instant(call.begin).step};
        draft.shape.via = {};
      }
      if (gives) draft.opens = gate_of(one);
      if (takes) draft.passes = gate_of(one);
      if (draft.passes != 0 || gives) draft.shape.via = one.object;
    }
  }

  void add_times(const Call& call, std::size_t index, const Wait* wait, Draft& draft) {
    StepShape& shape = draft.shape;
    const CallTime time = call_time(lane_, index, draft.step.ready, from_, to_);
    const auto hold = call.action <= Action::release ? holds_.find(index) : holds_.end();
    shape.is_exclusive = hold != holds_.end();
    shape.is_idle = wait != nullptr && (call.open_ended || (wait->is_idle && !wait->peer));
    shape.is_deadline = call.failed && is_most_of(call.duration(), to_ - from_);
    shape.transfer = transfer_of(settings_, call, call.bytes, time.activity);
    const bool is_fixed = call.rest == Rest::fixed || call.rest == Rest::ours || call.rest == Rest::unknown;
    shape.activity = shape.is_idle ? Activity::idle : is_fixed ? Activity::blocked : time.activity;
    if ((call.open_ended && call.action != Action::io) || (lane_.location.is_helper && call.action == Action::sleep))
      return;
    draft.step.call_cpu = time.on_core;
    draft.step.call_blocked = time.off_core;
    // A wait that the window cuts off holds nothing up. Nor does a helper's, which comes when it is called.
    if (wait == nullptr || wait->until > to_ || lane_.location.is_helper || (draft.passes != 0 && !call.folded)) return;
    const Ns waited = wait->until - wait->begin;
    const Ns unexplained = shape.is_exclusive ? std::max<Ns>(waited - hold->second->queued, 0) : waited;
    draft.step.lag = portion(unexplained, overlap(wait->begin, wait->until, from_, to_), waited);
  }

  const Settings& settings_;
  const Lane& lane_;
  Emit emit_;
  Ns from_;
  Ns to_;
  Ns now_ = from_;
  FlatMap<std::uint64_t, const Hold*> holds_;  ///< By the calls that begin and end them.
  std::vector<ObjectId> held_;                 ///< At the end of the window.
};

Words<3> words_of(const StepShape& shape) {
  std::uint64_t rest = 0;
  for (const int field : {static_cast<int>(shape.action), static_cast<int>(shape.paradigm),
                          static_cast<int>(shape.activity), static_cast<int>(shape.transfer)})
    rest = rest << 8U | static_cast<std::uint64_t>(field);
  for (const bool flag : {shape.folded, shape.open_ended, shape.wakes_all, shape.is_idle, shape.is_deadline,
                          shape.is_rendezvous, shape.is_exclusive})
    rest = rest << 1U | (flag ? 1U : 0U);
  return {word_of(shape.stack.index, shape.object.index), word_of(shape.via.index, shape.count), rest};
}

using GateNames = Table<LocationId, Column<std::array<GateName, 2>>>;

/// Numbers the gates from 1, and drops those that nobody passes. `names` has what each step opens and passes.
void number_gates(const GateNames& names, Script& script) {
  FlatMap<GateName, Gate> numbers;
  for (const LocationId id : script.steps.ids()) {
    for (std::size_t i = 0; i < names[id].size(); ++i) {
      if (const GateName passes = names[id][i][1]; passes != 0)
        script.steps[id][i].passes = numbers.try_emplace(passes, numbers.size() + 1).first->second;
    }
  }
  script.gate_needs.resize(numbers.size() + 1);
  for (const LocationId id : script.steps.ids()) {
    for (std::size_t i = 0; i < names[id].size(); ++i) {
      if (const auto number = numbers.find(names[id][i][0]); number != numbers.end())
        ++script.gate_needs[script.steps[id][i].opens = number->second];
    }
  }
}

}  // namespace

Steps gather_steps(Partition& partition, const std::vector<Window>& windows) {
  const std::size_t locations = partition.trace.locations.size();
  Steps all;
  FlatMap<Words<3>, std::uint32_t> shape_numbers;
  for (const Window& window : windows) {
    Script& script = all.scripts.emplace_back(Script{window, Table<LocationId, Column<Step>>(locations)});
    GateNames names(locations);
    auto feed = feed_to<Draft>(partition.exchange, [&](const Draft& draft) {
      const auto [number, is_new] = shape_numbers.try_emplace(words_of(draft.shape), all.shapes.size());
      if (is_new) all.shapes.push_back(draft.shape);
      script.steps[draft.location].push_back(draft.step);
      script.steps[draft.location].back().shape = number->second;
      names[draft.location].push_back({draft.opens, draft.passes});
    });
    for (const Lane& lane : partition.lanes)
      StepMaker(partition.settings, lane, window, [&](const Draft& draft) { feed.send(0, draft); }).make();
    feed.finish();
    number_gates(names, script);
  }
  return all;
}

}  // namespace culprit::analysis
