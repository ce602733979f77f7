#include "analysis/replay/steps.hpp"

#include "analysis/timing/imported.hpp"

namespace culprit::analysis {
namespace {

Transfer transfer_of(const Settings& settings, const Call& call, std::uint64_t bytes) {
  if (call.paradigm != Paradigm::mpi || call.rest != Rest::usual) return Transfer::none;
  return static_cast<double>(bytes) < settings.small_message_bytes * std::max(call.count, 1U) ? Transfer::latency
                                                                                              : Transfer::volume;
}

void add_call(const Settings& settings, const Lane& lane, std::size_t i, Step& step) {
  const Call& call = step.call = lane.timeline.calls[i];
  const Parts& parts = step.parts = lane.parts[i];
  const Link& link = lane.links[i];
  step.gathers = link.gathers;
  step.opens = link.opens;
  step.passes = link.passes;
  step.via = link.object;
  step.exclusive = link.exclusive;
  if (call.paradigm != Paradigm::threads) step.wait_cpu = portion(lane.inside[i].cpu, parts.waited, call.duration());
  if (parts.overhead > 0) step.transfer = transfer_of(settings, call, call.bytes);
  if (call.open_ended && call.action != Action::io) return;

  if (call.action == Action::acquire) {
    step.lag = std::min(link.unheld, parts.waited);
  } else if (call.folded || link.passes == 0) {
    step.lag = parts.waited;
  }
  const Ns active = parts.blocking + parts.spinning + parts.overhead;
  const bool never_blocks = call.action == Action::notify || call.action == Action::release;
  if (call.paradigm == Paradigm::mpi) {
    step.call_cpu = std::min(lane.inside[i].cpu - step.wait_cpu, active);
  } else if (never_blocks) {
    step.call_cpu = active;
  } else if (parts.waited == 0 || call.folded) {
    step.call_cpu = std::min(lane.inside[i].cpu, active);
  }
  step.call_blocked = active - step.call_cpu + parts.idle;
}

template <class Emit>
void make_recorded_steps(const Settings& settings, const Lane& lane, Emit emit) {
  for (std::size_t i = 0; i < lane.gaps.size(); ++i) {
    const Span& gap = lane.gaps[i];
    Step step{lane.id, (lane.gap_begin(i) + lane.gap_end(i)) / 2};
    const Ns cpu = gap.cpu - gap.faults;
    step.spin = scaled(cpu, lane.spin_share);
    step.sync = scaled(cpu, lane.sync_share);
    step.work = cpu - step.spin - step.sync;
    step.faults = gap.faults;
    step.unseen = gap.blocked;
    if (i < lane.rows.size()) {
      add_call(settings, lane, i, step);
    } else {
      step.call = {.begin = lane.location.end, .end = lane.location.end, .count = 0};
    }
    emit(step);
  }
}

/// Adds an imported call's time after its wait.
void add_rest(const Settings& settings, const Call& call, std::uint64_t bytes, Ns rest, Step& step) {
  const Activity activity = activity_of(call);
  if (activity == Activity::io || activity == Activity::sleep) step.parts.blocking += rest;
  if (!is_busy(activity) && call.rest == Rest::usual) step.parts.overhead += rest;
  if (step.parts.overhead > 0) step.transfer = transfer_of(settings, call, bytes);
  step.call_blocked += rest;
}

Gate gate_after(LocationId location, std::uint32_t call) { return (Gate{location.index} << 31U | call) * 2 + 1; }
Gate gate_of(const Dependency& one) {
  if (one.role != Dependency::Role::follows) return Gate{3} << 62U | (Gate{one.object.index} << 30U | one.number) * 2;
  return one.peer ? Gate{1} << 63U | gate_after(one.peer, one.number) : 0;
}

/// A call with several dependencies takes a step for each.
template <class Emit>
void make_imported_steps(const Settings& settings, const Lane& lane, const Window& window, Emit emit) {
  const Ns from = std::max(window.from, lane.location.begin);
  const Ns to = std::min(window.to, lane.location.end);
  if (from > to || (from == to && lane.location.begin < lane.location.end)) return;
  const std::size_t first = from > lane.location.begin ? lane.call_after(from) : 0;
  std::size_t last = lane.call_after(to);
  if (last < lane.rows.size() && lane.rows[last].begin <= to) ++last;
  const Column<Dependency>& all = lane.timeline.dependencies;
  const Dependency* next = std::ranges::partition_point(all, [&](const Dependency& one) { return one.call < first; });
  Ns now = from;
  for_each_call(lane, first, last, [&](std::size_t i, const Wait* wait) {
    const Call call = lane.calls[i];
    const Ns begin = std::max(call.begin, from);
    const Ns end = std::min(call.end, to);
    const Ns waited = wait == nullptr ? 0 : overlap(wait->begin, wait->until, from, to);
    Step step{.location = lane.id, .gap_middle = (now + begin) / 2, .work = begin - now, .call = call};
    now = end;
    if (call.action != Action::meet) step.opens = Gate{1} << 63U | gate_after(lane.id, i);
    for (; next != all.end() && next->call == i; ++next) {
      const bool gives = next->role == Dependency::Role::gives || next->role == Dependency::Role::meets;
      const bool takes =
          next->role != Dependency::Role::gives && next->released <= call.end && call.action != Action::acquire;
      if (step.passes != 0 || (gives && step.opens != 0)) {
        step.call.count = 0;
        step.call.end = call.begin;
        emit(std::exchange(step, {.location = lane.id, .gap_middle = begin, .call = call}));
      }
      if (gives) step.opens = gate_of(*next);
      if (takes && next->released <= to) step.passes = gate_of(*next);
      if (step.passes != 0 || gives) step.via = next->object;
    }
    step.exclusive = !lane.links.empty() && lane.links[i].exclusive;
    (wait != nullptr && wait->is_idle && !wait->peer ? step.parts.idle : step.parts.waited) = waited;
    // A wait that the window cuts off holds nothing up.
    const bool is_over = wait == nullptr || wait->until <= to;
    if (is_over && step.passes == 0 && !step.exclusive) step.lag = step.parts.waited;
    step.call_blocked = is_over ? step.parts.idle : 0;
    add_rest(settings, call, call.bytes, end - begin - waited, step);
    emit(step);
  });
  emit(Step{.location = lane.id,
            .gap_middle = (now + to) / 2,
            .work = to - now,
            .call = {.begin = to, .end = to, .count = 0}});
}

template <class Make>
Steps gather(Partition& partition, Make make) {
  Steps steps(partition.trace.locations.size());
  auto feed = feed_to<Step>(partition.exchange, [&](const Step& step) { steps[step.location].push_back(step); });
  for (const Lane& lane : partition.lanes) make(lane, [&](const Step& step) { feed.send(0, step); });
  feed.finish();
  return steps;
}

}  // namespace

Steps gather_steps(Partition& partition, const Window& window) {
  return gather(partition, [&](const Lane& lane, auto emit) {
    if (!lane.is_imported) return make_recorded_steps(partition.settings, lane, emit);
    make_imported_steps(partition.settings, lane, window, emit);
  });
}

Steps gather_sums(Partition& partition) {
  const Settings& settings = partition.settings;
  return gather(partition, [&](const Lane& lane, auto emit) {
    struct Sum {
      std::uint32_t count = 0;
      std::uint64_t bytes = 0;
      Ns begin = 0, end = 0, waited = 0, rest = 0;
    };
    std::vector<Sum> sums(lane.calls.shapes.size() * 2);
    const auto small_bytes = static_cast<std::uint64_t>(settings.small_message_bytes);
    for_each_call(lane, 0, lane.rows.size(), [&](std::size_t i, const Wait* wait) {
      const CallRow& row = lane.rows[i];
      Sum& sum = sums[row.shape * 2 + (row.bytes < small_bytes ? 0 : 1)];
      if (sum.count++ == 0) sum.begin = row.begin;
      const Ns resumed = wait == nullptr ? row.begin : wait->until;
      sum.end = row.end;
      sum.bytes += row.bytes;
      sum.waited += resumed - row.begin;
      sum.rest += row.end - resumed;
    });
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const Sum& sum = sums[i];
      if (sum.count == 0) continue;
      Step step{.location = lane.id, .parts = {sum.waited}, .call = lane.calls.shapes[i / 2]};
      std::tie(step.call.begin, step.call.end, step.call.bytes) = std::tie(sum.begin, sum.end, sum.bytes);
      step.call.count = sum.count;
      add_rest(settings, step.call, sum.bytes, sum.rest, step);
      emit(step);
    }
  });
}

}  // namespace culprit::analysis
