#include "analysis/picture/sketch.hpp"

#include "analysis/picture/narrator.hpp"
#include "base/flat_map.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

using diagnosis::Leg;
using diagnosis::Period;

/// Of each cell. The rest of its work has no name.
constexpr std::size_t functions_in_cell = 2;

/// Cuts one lane's stretches at the periods, and adds up those in a cell.
class Painter {
 public:
  Painter(const trace::Code& code, const std::vector<Period>& periods) : code_(code), periods_(periods) {}

  void paint(Ns until, const Doing& doing, LocationId peer) {
    while (now_ < until && period_ < periods_.size()) {
      const Period& period = periods_[period_];
      const Ns end = std::min(until, period.to);
      const Stroke stroke{end - now_, period_, doing, end == until ? peer : LocationId()};
      period.is_exact ? add_exact(stroke) : add_to_cell(stroke);
      now_ = end;
      if (end < period.to) return;
      close_cell();
      ++period_;
    }
  }

  std::vector<Stroke> finish() {
    paint(periods_.back().to, {}, {});
    return std::move(strokes_);
  }

 private:
  void add_exact(const Stroke& stroke) {
    if (strokes_.empty() || strokes_.back().period != period_ || strokes_.back().doing != stroke.doing ||
        strokes_.back().peer)
      return strokes_.push_back(stroke);
    strokes_.back().length += stroke.length;
    strokes_.back().peer = stroke.peer;
  }

  void add_to_cell(const Stroke& stroke) {
    const Doing& doing = stroke.doing;
    if (doing.activity == Shade::absent) return;
    cell_.try_emplace(word_of(static_cast<std::uint32_t>(doing.activity), doing.stack.index), Stroke{0, period_, doing})
        .first.value()
        .length += stroke.length;
  }

  /// Work is kept apart by function, and all else by activity. Each goes by the name of its largest part.
  void close_cell() {
    std::vector<Stroke> parts;
    for (const auto& [key, stroke] : cell_) parts.push_back(stroke);
    cell_.clear();
    const auto largest_first = [](const Stroke& stroke) { return std::pair(-stroke.length, stroke.doing); };
    std::ranges::sort(parts, {}, largest_first);
    std::map<std::pair<Shade, FunctionId>, Stroke> sums;
    for (const Stroke& part : parts) {
      const bool is_work = part.doing.activity == Shade::work;
      const FunctionId function = is_work ? code_.function_of(code_.site(part.doing.stack)) : FunctionId();
      sums.try_emplace({part.doing.activity, function}, Stroke{0, period_, part.doing}).first->second.length +=
          part.length;
    }
    parts.clear();
    for (const auto& [key, sum] : sums) parts.push_back(sum);
    std::ranges::sort(parts, {}, largest_first);
    Stroke rest{0, period_, {Shade::work}};
    for (std::size_t functions = 0; const Stroke& part : parts) {
      if (part.doing.activity == Shade::work && (!part.doing.stack || ++functions > functions_in_cell)) {
        rest.length += part.length;
      } else {
        strokes_.push_back(part);
      }
    }
    if (rest.length > 0) strokes_.push_back(rest);
  }

  const trace::Code& code_;
  const std::vector<Period>& periods_;
  std::uint32_t period_ = 0;
  Ns now_ = 0;
  FlatMap<std::uint64_t, Stroke> cell_;
  std::vector<Stroke> strokes_;
};

void gather_rows(Partition& partition, const Framing& framing, Sketch& sketch) {
  struct Record {
    LocationId location;
    Stroke stroke;
  };
  auto feed = feed_to<Record>(partition.exchange,
                              [&](const Record& record) { sketch.rows[record.location].push_back(record.stroke); });
  for (const Lane& lane : partition.lanes) {
    if (!framing.shown.contains(lane.id)) continue;
    Painter painter(partition.trace.code, framing.periods);
    Narrator(lane, [&](Ns until, const Doing& doing, LocationId peer) { painter.paint(until, doing, peer); }).run();
    for (const Stroke& stroke : painter.finish()) feed.send(0, {lane.id, stroke});
  }
  feed.finish();
}

/// Calls `visit(wait, share)` for each share of a wait that lost time.
template <class Visit>
void for_each_share(const Lane& lane, Visit visit) {
  const WaitShare* next = lane.shares.begin();
  for (std::uint32_t i = 0; i < lane.waits.size(); ++i) {
    const Wait& wait = lane.waits[i];
    if (!wait.is_idle && !wait.is_cut)
      visit(wait, WaitShare{lane.id, i, wait.peer, wait.peer_stack, wait.since, wait.until, wait.until - wait.begin});
    for (; next != lane.shares.end() && next->wait == i; ++next) visit(wait, *next);
  }
}

void gather_holdups(Partition& partition, const Framing& framing, Sketch& sketch) {
  auto feed = feed_to<Holdup>(partition.exchange, [&](const Holdup& holdup) { sketch.holdups.push_back(holdup); });
  for (const Lane& lane : partition.lanes) {
    if (!framing.shown.contains(lane.id)) continue;
    auto period = framing.periods.begin();
    std::map<std::uint32_t, WaitShare> largest;
    for_each_share(lane, [&](const Wait& wait, const WaitShare& part) {
      while (period + 1 != framing.periods.end() && period->to < wait.until) ++period;
      if (period->is_exact && wait.until <= period->to && part.latecomer && part.cost > largest[part.wait].cost)
        largest[part.wait] = part;
    });
    for (const auto& [index, part] : largest) {
      const Wait& wait = lane.waits[index];
      const bool is_folded = wait.call != no_call && lane.calls.shape(wait.call).folded;
      if (part.cost > 0)
        feed.send(0, {lane.id, part.latecomer, std::min(part.from, wait.begin), wait.begin, wait.until,
                      Doing{Shade::wait, wait.kind, is_folded, wait.stack}, wait.object});
    }
  }
  feed.finish();
  std::ranges::sort(sketch.holdups, {}, [](const Holdup& one) { return std::tuple(one.until, one.waiter, one.begin); });
}

void gather_traffic(Partition& partition, const RunSummary& run, Sketch& sketch) {
  struct Record {
    LocationId from, to;
    Dealings traffic;
  };
  auto feed = feed_to<Record>(partition.exchange, [&](const Record& record) {
    Dealings& sum = sketch.traffic[{record.from, record.to}];
    sum.messages += record.traffic.messages;
    sum.bytes += record.traffic.bytes;
    sum.waiting += record.traffic.waiting;
  });
  for (const Lane& lane : partition.lanes) {
    FlatMap<std::uint64_t, Ns> waiting;
    for_each_share(lane, [&](const Wait& /*wait*/, const WaitShare& part) {
      if (part.latecomer) waiting[part.latecomer.index] += part.cost;
    });
    for (const auto& [from, time] : waiting) feed.send(0, {LocationId(from), lane.id, {.waiting = run.for_run(time)}});
  }
  // Threads share one list, and processes each have their own.
  if (partition.exchange.rank() == 0 || partition.trace.holders.size() > 0) {
    for (const trace::Traffic& sum : partition.trace.traffic)
      feed.send(0, {sum.sender,
                    sum.receiver,
                    {run.for_run(sum.messages), static_cast<std::uint64_t>(run.for_run(static_cast<Ns>(sum.bytes)))}});
  }
  feed.finish();
}

/// In a cell, the path is on the location that has most of it.
void gather_legs(Partition& partition, const std::vector<Leg>& own, Sketch& sketch) {
  const std::vector<Period>& periods = sketch.periods;
  std::vector<std::map<int, Ns>> cells(periods.size());
  auto feed = feed_to<Leg>(partition.exchange, [&](const Leg& leg) {
    for (auto at = std::ranges::upper_bound(periods, leg.from, {}, &Period::to);
         at != periods.end() && at->from < leg.to; ++at) {
      const Leg part{leg.location, std::max(leg.from, at->from), std::min(leg.to, at->to)};
      if (at->is_exact && part.from < part.to) sketch.legs.push_back(part);
      if (!at->is_exact) cells[at - periods.begin()][leg.location] += part.to - part.from;
    }
  });
  for (const Leg& leg : own) feed.send(0, leg);
  feed.finish();
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (!cells[i].empty()) sketch.legs.push_back({heaviest(cells[i]), periods[i].from, periods[i].to});
  }
  std::ranges::sort(sketch.legs, {}, [](const Leg& leg) { return std::tuple(leg.from, leg.to, leg.location); });
}

void add_costs(const RunSummary& run, Sketch& sketch) {
  for (const auto& [item, time] : run.profile) sketch.costs[item.stack].time += run.for_run(time);
  if (!run.trace.has_dependencies) return;
  for (const auto& [place, time] : run.waits) {
    if (!place.second) continue;
    sketch.costs[place.second].time += run.for_run(time);
    sketch.costs[place.second].waiting += run.for_run(time);
  }
  for (const auto& [item, time] : run.critical_path) sketch.costs[item.stack].critical += run.for_run(time);
  for (const auto& [key, group] : run.delay_costs.groups) {
    Ns left = group.cost;
    for (const Cause& cause : explain(run.trace, group)) {
      sketch.costs[cause.stack].blame += run.for_run(cause.time);
      left -= cause.time;
    }
    sketch.costs[key.lock ? heaviest(group.symptoms) : StackId()].blame += run.for_run(left);
  }
}

}  // namespace

Sketch sketch_run(Partition& partition, const RunSummary& run, const std::vector<Leg>& legs, double share) {
  const Framing framing = frame_timeline(partition, Allowance(share));
  Sketch sketch{framing.periods};
  gather_rows(partition, framing, sketch);
  if (run.trace.has_dependencies) {
    gather_holdups(partition, framing, sketch);
    gather_legs(partition, legs, sketch);
  }
  gather_traffic(partition, run, sketch);
  add_costs(run, sketch);
  return sketch;
}

}  // namespace culprit::analysis
