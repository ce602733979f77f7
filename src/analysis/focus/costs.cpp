#include "analysis/focus/costs.hpp"

#include "base/flat_map.hpp"

namespace culprit::analysis {
namespace {

using Visit = std::function<void(const Cost&)>;

Metric metric_of(const Call& call) {
  if (call.action == Action::sleep) return Metric::sleep;
  if (call.action == Action::io) return Metric::io;
  if (call.action <= Action::release) return Metric::lock;
  if (call.action == Action::meet) return Metric::barrier;
  return call.paradigm == Paradigm::mpi ? Metric::message : Metric::handoff;
}

void visit_calls(const Trace& trace, LocationId id, const Column<trace::StatedWait>& waits, const Visit& visit) {
  const trace::StatedWait* wait = waits.begin();
  for (const Call& call : trace.timelines[id].calls.all()) {
    while (wait != waits.end() && wait->until <= call.begin) ++wait;
    const bool has_wait = wait != waits.end() && wait->begin == call.begin && wait->until <= call.end;
    const bool is_work = call.rest == Rest::work || call.rest == Rest::fixed || call.action == Action::idle;
    if (has_wait ? wait->is_idle || wait->kind == WaitKind::join : is_work) continue;
    const Ns end = has_wait && is_work ? wait->until : call.end;
    const bool is_barrier = has_wait && wait->kind == WaitKind::barrier;
    visit({is_barrier                     ? Metric::barrier
           : call.moves_data && !has_wait ? Metric::io
                                          : metric_of(call),
           id, call.stack, call.object, call.folded ? call.from : call.begin, call.folded ? call.to : end,
           end - call.begin, call.implied && !call.folded ? 0 : call.count});
  }
}

/// Calls `visit(begin, end)` for each stretch between the location's calls.
template <class Gap>
void for_each_gap(const Trace& trace, LocationId id, Gap visit) {
  Ns now = trace.locations[id].begin;
  for (const CallRow& row : trace.timelines[id].calls.rows) {
    if (row.begin > now) visit(now, row.begin);
    now = std::max(now, row.end);
  }
  if (trace.locations[id].end > now) visit(now, trace.locations[id].end);
}

void visit_work(const Trace& trace, const Analysis& analysis, LocationId id, const Visit& visit) {
  const trace::Timeline& timeline = trace.timelines[id];
  // Timestamps give the amounts, and samples only divide them.
  std::array<Ns, 2> weights{};
  const auto slot_of = [](const trace::Sample& sample) { return sample.kind == trace::SampleKind::faults ? 1 : 0; };
  const auto counts = [](const trace::Sample& sample) {
    return sample.kind == trace::SampleKind::work || sample.kind == trace::SampleKind::faults;
  };
  for (const trace::Sample& sample : timeline.samples) weights[slot_of(sample)] += counts(sample) ? sample.weight : 0;
  const std::array amounts{time_in(analysis.profiles[id], {Activity::user}),
                           time_in(analysis.profiles[id], {Activity::fault})};
  for (const trace::Sample& sample : timeline.samples) {
    const int slot = slot_of(sample);
    if (counts(sample))
      visit({slot == 1 ? Metric::faults : Metric::cpu,
             id,
             sample.stack,
             {},
             sample.time,
             sample.time,
             portion(amounts[slot], sample.weight, weights[slot])});
  }
  if (timeline.slices.empty()) return;
  const trace::Slice* slice = timeline.slices.begin();
  for_each_gap(trace, id, [&](Ns begin, Ns end) {
    while (begin < end) {
      while (slice + 1 != timeline.slices.end() && slice[1].time <= begin) ++slice;
      const Ns until = slice + 1 == timeline.slices.end() ? end : std::min(Ns{slice[1].time}, end);
      visit({Metric::cpu, id, slice->stack, {}, begin, until, until - begin});
      begin = until;
    }
  });
}

}  // namespace

void for_each_cost(const Trace& trace, const Analysis& analysis, const Visit& visit) {
  for (const LocationId id : trace.locations.ids()) {
    visit_calls(trace, id, analysis.wait_lists[id], visit);
    visit_work(trace, analysis, id, visit);
  }
}

CostTable::CostTable(const Trace& trace, const Analysis& analysis) {
  FlatMap<Words<2>, std::size_t> numbers;
  const auto bin_of = [&](Ns time) {
    return static_cast<std::size_t>(std::clamp<Ns>(portion(bins, time, trace.duration), 0, bins - 1));
  };
  for_each_cost(trace, analysis, [&](const Cost& cost) {
    const Focus place{trace.code.function_of(trace.code.site(cost.stack)), cost.location, cost.object};
    const auto [entry, is_new] =
        numbers.try_emplace({word_of(place.function.index, place.location.index),
                             word_of(place.object.index, static_cast<std::uint32_t>(cost.metric))},
                            rows_.size());
    if (is_new) rows_.push_back({cost.metric, place});
    Row& row = rows_[entry->second];
    row.total += cost.time;
    Ns given = 0;
    for (std::size_t bin = bin_of(cost.begin), last = bin_of(cost.end); bin <= last; ++bin) {
      const Ns so_far = bin == last
                            ? cost.time
                            : portion(cost.time, portion(trace.duration, static_cast<Ns>(bin) + 1, bins) - cost.begin,
                                      cost.end - cost.begin);
      row.series[bin] += so_far - std::exchange(given, so_far);
    }
  });
}

bool CostTable::matches(const Row& row, Metrics metrics, const Focus& focus) {
  const auto fits = [&](auto axis) { return !(focus.*axis) || focus.*axis == row.place.*axis; };
  return (metrics >> static_cast<unsigned>(row.metric) & 1U) != 0 && fits(&Focus::function) && fits(&Focus::location) &&
         fits(&Focus::object);
}

CostTable::Series CostTable::series(Metrics metrics, const Focus& focus) const {
  Series sums{};
  for (const Row& row : rows_) {
    if (matches(row, metrics, focus)) std::ranges::transform(sums, row.series, sums.begin(), std::plus());
  }
  return sums;
}

std::map<StackId, std::pair<Ns, Ns>> weigh_by_concurrency(const Trace& trace, const Analysis& analysis) {
  struct Change {
    Ns time;
    int working;
    double weighted = 0;  ///< Up to this time.
  };
  Column<Change> changes;
  for (const LocationId id : trace.locations.ids()) {
    for_each_gap(trace, id, [&](Ns begin, Ns end) {
      changes.push_back({begin, 1});
      changes.push_back({end, -1});
    });
  }
  std::ranges::sort(changes, {}, &Change::time);
  const auto weighted_from = [](const Change& change, Ns time) {
    return change.weighted + ratio(time - change.time, std::max(change.working, 1));
  };
  for (std::size_t i = 1; i < changes.size(); ++i) {
    changes[i].working += changes[i - 1].working;
    changes[i].weighted = weighted_from(changes[i - 1], changes[i].time);
  }
  const auto weighted_at = [&](Ns time) {
    const Change* after = std::ranges::upper_bound(changes, time, {}, &Change::time);
    return after == changes.begin() ? 0 : weighted_from(after[-1], time);
  };
  std::map<StackId, std::pair<Ns, Ns>> times;
  for_each_cost(trace, analysis, [&](const Cost& cost) {
    if (cost.metric > Metric::faults) return;
    const Ns end = std::max(cost.end, cost.begin + 1);
    auto& [weighted, plain] = times[trace.code.site(cost.stack)];
    weighted += scaled(cost.time, (weighted_at(end) - weighted_at(cost.begin)) / static_cast<double>(end - cost.begin));
    plain += cost.time;
  });
  return times;
}

}  // namespace culprit::analysis
