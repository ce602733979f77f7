#include "analysis/latency/latency.hpp"

#include <cmath>

#include "analysis/predict/resolve.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"
#include "symbols/demangle.hpp"

namespace culprit::analysis {
namespace {

using trace::Request;

constexpr double tail = 0.99;
/// A backlog is worked off at least this many times faster than requests come, and only a call that takes this many
/// of their intervals leaves one.
constexpr Ns backlog_pace = 2;
constexpr std::size_t most_parts = 5;

/// How long a request was due before it began, and the slow call that it was behind.
struct Queued {
  Ns time = 0;
  std::size_t behind = 0;
};

std::vector<Queued> find_backlogs(const std::vector<Request>& all) {
  std::vector<Queued> queued(all.size());
  for (std::size_t first = 0, last = 0; first < all.size(); first = last) {
    std::vector<Ns> intervals{0};
    for (last = first + 1; last < all.size() && all[last].location == all[first].location; ++last)
      intervals.push_back(all[last].begin - all[last - 1].begin);
    const Ns usual = median(intervals);
    for (std::size_t slow = first, next = 0; slow < last; slow = next) {
      const bool stalls = all[slow].end - all[slow].begin > usual * backlog_pace;
      for (next = slow + 1; stalls && next < last && (all[next].end - all[next - 1].end) * backlog_pace < usual;
           ++next) {
        const Ns due = all[slow].begin + static_cast<Ns>(next - slow) * usual;
        queued[next] = {std::max<Ns>(all[next].begin - due, 0), slow};
      }
    }
  }
  return queued;
}

/// A part of one of the replay's steps that lies in a request.
struct Piece {
  const Step* step;
  Part part;
  Ns from, to;
  double share = 0;  ///< Of the request.
};

/// Where waits are sampled, one that lies outside the function can seem to reach into a call of it.
bool is_outside(const Model& model, const Request& request, const Step& step) {
  if (step.begin >= request.begin && step.end <= request.end) return false;
  const trace::Code& code = model.trace.code;
  return std::ranges::none_of(code.user_path(model.shape(step).stack), [&](FunctionId id) {
    return symbols::is_called(code.function(id).name, model.trace.timed_function);
  });
}

std::vector<Piece> pieces_of(const Model& model, const Request& request) {
  const auto script =
      std::ranges::lower_bound(model.steps.scripts, request.begin, {}, [](const Script& one) { return one.window.to; });
  if (script == model.steps.scripts.end() || script->window.from > request.begin) return {};
  const Column<Step>& steps = script->steps[request.location];
  std::vector<Piece> pieces;
  Ns now = request.begin;
  for (const Step* step = std::ranges::upper_bound(steps, now, {}, &Step::end);
       step != steps.end() && now < request.end; ++step) {
    for (const auto& [part, end] :
         {std::pair(Part::gap, step->begin), {Part::wait, step->ready}, {Part::call, step->end}}) {
      const Ns from = std::exchange(now, std::clamp(end, now, request.end));
      if (now > from && (part == Part::gap || !is_outside(model, request, *step)))
        pieces.push_back({step, part, from, now});
    }
  }
  Ns whole = 0;
  for (const Piece& piece : pieces) whole += piece.to - piece.from;
  for (Piece& piece : pieces) piece.share = ratio(piece.to - piece.from, whole);
  return pieces;
}

/// What the fix takes off one call.
Ns saving_of(const Model& model, const ResolvedFix& fix, const Request& request) {
  const LocationId id = request.location;
  const bool is_spread =
      std::ranges::any_of(fix.spreads, [&](const Spread& one) { return std::ranges::count(one.among, id) > 0; });
  double saved = 0;
  for (const Piece& piece : pieces_of(model, request)) {
    const StepShape& shape = model.shape(*piece.step);
    const auto factor = [&](Activity activity) {
      return fix.factor(id, *piece.step, piece.part, activity, piece.from);
    };
    double left = factor(shape.activity);
    if (piece.part == Part::gap)
      left = std::lerp(factor(Activity::user), factor(Activity::fault), piece.step->fault_share);
    if (piece.part == Part::wait && !shape.is_idle)
      left = is_spread && shape.action != Action::acquire ? 0 : factor(Activity::wait);
    saved += piece.share * (1 - left);
  }
  return scaled(request.duration, saved);
}

/// With each call shorter by its saving, which also lets its backlog start sooner.
std::vector<Ns> latencies(const std::vector<Request>& all, const std::vector<Queued>& queued,
                          const std::vector<Ns>& savings) {
  std::vector<Ns> times;
  times.reserve(queued.size());
  for (std::size_t i = 0; i < queued.size(); ++i)
    times.push_back(all[i].duration - savings[i] + std::max<Ns>(queued[i].time - savings[queued[i].behind], 0));
  return times;
}

/// Adds what a location was in during an interval: its samples, and its I/O and sleep.
void add_doings(const trace::Timeline& timeline, Ns from, Ns to, std::map<StackId, Ns>& times) {
  for (const auto* sample = std::ranges::lower_bound(timeline.samples, from, {}, &trace::Sample::time);
       sample != timeline.samples.end() && sample->time < to; ++sample)
    times[sample->stack] += sample->kind == trace::SampleKind::faults ? 0 : sample->weight;
  for (const CallRow* row = std::ranges::upper_bound(timeline.calls.rows, from, {}, &CallRow::end);
       row != timeline.calls.rows.end() && row->begin < to; ++row) {
    const Call& call = timeline.calls.shapes[row->shape];
    if (call.stack) times[call.stack] += overlap(row->begin, row->end, from, to);
  }
}

/// Who ends the wait that a location is in at that time, or none.
LocationId awaited_at(const Analysis& analysis, LocationId id, Ns time) {
  const Column<trace::StatedWait>& waits = analysis.wait_lists[id];
  const auto* wait = std::ranges::upper_bound(waits, time, {}, &trace::StatedWait::until);
  return wait != waits.end() && wait->begin <= time && !wait->is_idle ? wait->peer : LocationId();
}

/// Down the chain, since a lock is handed on by those that were themselves waiting for it.
LocationId first_cause_at(const Analysis& analysis, LocationId id, Ns time) {
  LocationId cause;
  for (std::size_t step = 0; step < analysis.wait_lists.size() && (id = awaited_at(analysis, id, time)); ++step)
    cause = id;
  return cause;
}

/// Time of the slowest calls in one kind of call on one object, or with neither, in their own work.
struct Spent {
  Ns time = 0;
  std::map<LocationId, Ns> peers;
  std::map<StackId, Ns> doings;  ///< The peers', or else the caller's own.
};

void add_slow_call(const Trace& trace, const Analysis& analysis, const Request& request, Ns weight,
                   std::map<std::pair<StackId, ObjectId>, Spent>& sums) {
  for (const auto& [step, part, from, to, share] : pieces_of(*analysis.model, request)) {
    const StepShape& shape = analysis.model->shape(*step);
    Spent& spent = sums[part == Part::gap ? std::pair<StackId, ObjectId>() : std::pair(shape.stack, shape.object)];
    spent.time += scaled(weight, share);
    if (part == Part::gap) add_doings(trace.timelines[request.location], from, to, spent.doings);
    const LocationId peer =
        part == Part::wait ? first_cause_at(analysis, request.location, (from + to) / 2) : LocationId();
    if (!peer) continue;
    spent.peers[peer] += to - from;
    add_doings(trace.timelines[peer], from, to, spent.doings);
  }
}

}  // namespace

double tail_of(std::vector<Request> requests) {
  std::ranges::sort(requests, {}, [](const Request& one) { return std::pair(one.location, one.begin); });
  return to_seconds(quantile(latencies(requests, find_backlogs(requests), std::vector<Ns>(requests.size())), tail));
}

diagnosis::Latency measure_latency(const Trace& trace, Analysis& analysis) {
  const std::vector<Request>& all = trace.requests;
  const std::vector<Queued> queued = find_backlogs(all);
  std::vector<Ns> savings(all.size());
  const std::vector<Ns> times = latencies(all, queued, savings);
  const Ns usual = median(times);
  const Ns slow = quantile(times, tail);
  diagnosis::Latency latency{
      .function = trace.timed_function,
      .calls = portion(std::ssize(all), trace.wall, trace.detailed),
      .p50_s = to_seconds(usual),
      .p99_s = to_seconds(slow),
      .max_s = to_seconds(std::ranges::max(times)),
      .own_p99_s = to_seconds(quantile(latencies(all, std::vector<Queued>(all.size()), savings), tail))};

  std::map<std::pair<StackId, ObjectId>, Spent> sums;
  Ns whole = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    latency.queued += queued[i].time > 0 ? 1 : 0;
    if (times[i] < slow) continue;
    whole += times[i];
    add_slow_call(trace, analysis, all[i], all[i].duration, sums);
    if (queued[i].time > 0) add_slow_call(trace, analysis, all[queued[i].behind], queued[i].time, sums);
  }
  for (const auto& [key, spent] : sums)
    analysis.slow_parts.push_back(
        {key.first, key.second, heaviest(spent.peers), heaviest(spent.doings), ratio(spent.time, whole)});
  rank_by(analysis.slow_parts, &SlowPart::share);
  analysis.slow_parts.resize(std::min(analysis.slow_parts.size(), most_parts));

  for (Candidate& candidate : analysis.candidates) {
    const ResolvedFix fix(*analysis.model, candidate.fix);
    for (std::size_t i = 0; i < all.size(); ++i)
      savings[i] = times[i] >= usual ? saving_of(*analysis.model, fix, all[i]) : 0;
    candidate.measures["p99-gain"] =
        to_seconds(std::max<Ns>(slow - quantile(latencies(all, queued, savings), tail), 0));
  }
  return latency;
}

}  // namespace culprit::analysis
