// An abort or a retry is explained by the transaction that committed meanwhile, and by what that one was doing. Where
// there is none, or a whole queue of them, the server is overloaded.

#include "analysis/effects/effect.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

constexpr const char* conflict = "conflict";
constexpr const char* overload = "overloaded server";
/// With this many clients committing during one setback, none of them is to blame. A few that starve it still are.
constexpr std::size_t queue_length = 8;
/// Nor is the longest of those commits, if the attempts lasted this many times longer.
constexpr Ns attempts_over_rival = 4;
/// The clients are counted over no more commits than this, which keeps the work linear.
constexpr std::ptrdiff_t most_commits_counted = 256;

struct Hold {
  Ns end, begin;
  LocationId location;
  StackId stack;
  auto operator<=>(const Hold&) const = default;
};

std::map<ObjectId, std::vector<Hold>> find_holds(const Trace& trace) {
  std::map<ObjectId, std::vector<Hold>> holds;
  for (const trace::FailedAttempts& attempts : trace.failed_attempts) holds[attempts.object];
  for (const LocationId id : holds.empty() ? std::vector<LocationId>() : trace.locations.ids()) {
    std::map<ObjectId, Ns> taken;
    for (const Call& call : trace.timelines[id].calls.all()) {
      if (call.action > Action::release || call.failed || call.folded || !holds.contains(call.object)) continue;
      if (call.action == Action::acquire) taken[call.object] = call.end;
      if (call.action == Action::release)
        holds[call.object].push_back(
            {call.begin, taken.try_emplace(call.object, call.begin).first->second, id, call.stack});
    }
  }
  for (auto& [object, own] : holds) std::ranges::sort(own);
  return holds;
}

/// What a location was mostly doing in an interval: a blocking call, or the work that has most of its samples.
StackId activity_of(const Trace& trace, LocationId id, Ns from, Ns to) {
  const trace::Timeline& timeline = trace.timelines[id];
  std::map<StackId, Ns> times;
  for (auto sample = std::ranges::lower_bound(timeline.samples, from, {}, &trace::Sample::time);
       sample != timeline.samples.end() && sample->time <= to; ++sample)
    times[sample->stack] += sample->kind == trace::SampleKind::work ? sample->weight : 0;
  const auto& rows = timeline.calls.rows;
  for (auto row = std::ranges::lower_bound(rows, from, {}, &CallRow::end); row != rows.end() && row->begin < to;
       ++row) {
    const Call& call = timeline.calls.shapes[row->shape];
    if (call.action == Action::sleep || call.action == Action::io)
      times[call.stack] += overlap(row->begin, row->end, from, to);
  }
  return heaviest(times);
}

std::vector<Instance> explain_aborts(const RunSummary& run) {
  const Trace& trace = run.trace;
  const std::map<ObjectId, std::vector<Hold>> holds = find_holds(trace);
  std::vector<Instance> all;
  all.reserve(trace.failed_attempts.size());
  for (const trace::FailedAttempts& attempts : trace.failed_attempts) {
    const std::vector<Hold>& own = holds.at(attempts.object);
    // The one that is in the way may also commit just after this has given up.
    const auto first = std::ranges::lower_bound(own, attempts.from, {}, &Hold::end);
    const auto last = std::ranges::upper_bound(own, attempts.to, {}, &Hold::end);
    const auto share = [&](const Hold& hold) {
      return hold.location == attempts.location ? -1
                                                : std::min(hold.end, attempts.to) - std::max(hold.begin, attempts.from);
    };
    const auto rivals = std::ranges::subrange(first, std::ranges::next(last, 2, own.end()));
    const auto rival = std::ranges::max_element(rivals, {}, share);
    const bool is_sum = attempts.lost < attempts.to - attempts.from;
    const bool has_rival = rival != rivals.end() && share(*rival) >= 0;
    std::set<LocationId> clients;
    for (auto hold = first; hold < last && hold - first < most_commits_counted; ++hold) clients.insert(hold->location);
    const bool is_queue =
        !is_sum && has_rival && clients.size() >= queue_length && share(*rival) * attempts_over_rival < attempts.lost;
    Instance& one = all.emplace_back("abort", attempts.object, attempts.location, attempts.stack,
                                     has_rival && !is_sum ? rival->location : attempts.peer);
    // In a system that only marks show, the last to commit need have nothing to do with it.
    if (!has_rival && !is_sum && trace.objects[attempts.object].type == trace::ObjectType::transaction) one.by = {};
    if (one.by)
      one.cause = has_rival && !is_sum ? activity_of(trace, one.by, rival->begin, rival->end)
                                       : activity_of(trace, one.by, attempts.from, attempts.to);
    if (!one.cause && has_rival) one.cause = rival->stack;
    std::tie(one.reason, one.from, one.to, one.cost, one.count) =
        std::tuple(one.by && !is_queue ? conflict : overload, attempts.from, attempts.to, attempts.lost,
                   attempts.aborts + attempts.handler_calls);
  }
  return all;
}

void conclude_aborts(const RunSummary& run, EffectGroup& effect_group, std::vector<Candidate>& candidates) {
  diagnosis::Effect& shown = effect_group.shown;
  Ns undone = 0;
  for (const trace::FailedAttempts& attempts : run.trace.failed_attempts) {
    if (attempts.object != effect_group.object) continue;
    shown.aborts += run.for_run(attempts.aborts);
    undone += attempts.undone;
  }
  std::tie(shown.retries, shown.undone_s) = std::pair(shown.count, to_seconds(run.for_run(undone)));
  // A lock that is mostly waited for in the usual way stays a lock.
  const auto totals = run.replay->locks().find(effect_group.object);
  if (run.is_negligible(effect_group.group.cost) || totals == run.replay->locks().end() ||
      is_most_of(totals->second.waited - effect_group.group.cost, totals->second.waited))
    return;
  // The analysis of waits knows best what the holder was doing, since it has timestamps and follows chains.
  auto candidate = std::ranges::find_if(
      candidates, [&](const Candidate& one) { return one.shape == "lock" && one.object == effect_group.object; });
  if (candidate == candidates.end()) candidate = candidates.insert(candidate, candidate_from(run, "", effect_group));
  if (candidate->breakdown.empty()) *candidate = candidate_from(run, "", effect_group);
  candidate->shape = "transaction";
  candidate->fix.free_locks.insert(effect_group.object);
  candidate->gain = run.replay->gain_of(candidate->fix);
  candidate->words["pattern"] = shown.pattern;
  candidate->measures.insert_or_assign("count", static_cast<double>(shown.retries));
  candidate->measures.merge(Measures{{"aborts", static_cast<double>(shown.aborts)}, {"undone", shown.undone_s}});
}

}  // namespace

const Effect aborts{explain_aborts, conclude_aborts};

}  // namespace culprit::analysis
