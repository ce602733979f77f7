// An abort or a retry is explained by the transaction that committed meanwhile, and by what that one was doing. Where
// there is none, or a whole queue of them, the server is overloaded.

#include "analysis/effects/effect.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

constexpr const char* conflict = "conflict";
constexpr const char* overload = "overloaded server";
/// With this many clients committing during one run of failed attempts, none of them is to blame. A few that starve it
/// still are.
constexpr std::size_t queue_length = 8;
/// Nor is the longest of those commits, if the attempts lasted this many times longer.
constexpr Ns attempts_over_rival = 4;
/// The clients are counted over no more commits than this, which keeps the work linear.
constexpr std::ptrdiff_t most_commits_counted = 256;

/// A hold that ended in a commit.
struct Commit {
  Ns end = 0;
  Ns begin = 0;
  LocationId location;
  StackId stack;
  auto operator<=>(const Commit&) const = default;
};

std::map<ObjectId, std::vector<Commit>> list_commits(const RunSummary& run) {
  std::map<ObjectId, std::vector<Commit>> commits;
  for (const LocationId id : run.holds.ids()) {
    const trace::Calls& calls = run.trace.timelines[id].calls;
    for (const Hold& hold : run.holds[id]) {
      const Call release = calls[hold.release_call];
      const Ns begin = hold.acquire_call == no_call ? release.begin : calls.rows[hold.acquire_call].end;
      commits[hold.lock].push_back({release.begin, begin, id, release.stack});
    }
  }
  for (auto& [object, own] : commits) std::ranges::sort(own);
  return commits;
}

/// What a location was mostly doing in an interval: a blocking call, or the work that has most of its samples.
StackId main_occupation(const Trace& trace, LocationId id, Ns from, Ns to) {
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
  std::map<ObjectId, std::vector<Commit>> commits = list_commits(run);
  std::vector<Instance> all;
  all.reserve(trace.failed_attempts.size());
  for (const trace::FailedAttempts& attempts : trace.failed_attempts) {
    const std::vector<Commit>& own = commits[attempts.object];
    // The one that is in the way may also commit just after this has given up.
    const auto first = std::ranges::lower_bound(own, attempts.from, {}, &Commit::end);
    const auto last = std::ranges::upper_bound(own, attempts.to, {}, &Commit::end);
    const auto share = [&](const Commit& hold) {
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
      one.cause = has_rival && !is_sum ? main_occupation(trace, one.by, rival->begin, rival->end)
                                       : main_occupation(trace, one.by, attempts.from, attempts.to);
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
  const auto totals = run.totals.locks.find(effect_group.object);
  if (run.is_negligible(effect_group.group.cost) || totals == run.totals.locks.end() ||
      is_most_of(totals->second.waited - effect_group.group.cost, totals->second.waited))
    return;
  // The analysis of waits knows best what the holder was doing, since it has timestamps and follows chains.
  auto candidate = std::ranges::find_if(
      candidates, [&](const Candidate& one) { return one.shape == "lock" && one.object == effect_group.object; });
  if (candidate == candidates.end()) candidate = candidates.insert(candidate, candidate_from(run, "", effect_group));
  if (candidate->breakdown.empty()) *candidate = candidate_from(run, "", effect_group);
  // A loop that tries a plain lock again and again waits for it like any other.
  candidate->shape = run.trace.objects[effect_group.object].type <= ObjectType::lock ? "lock" : "transaction";
  add_lock_measures(run, {effect_group.object}, *candidate);
  free_locks(run, {effect_group.object}, candidate->fix);
  candidate->prediction = predict(*run.model, candidate->fix);
  candidate->words["pattern"] = shown.pattern;
  candidate->measures.insert_or_assign("count", static_cast<double>(shown.retries));
  candidate->measures.merge(Measures{{"aborts", static_cast<double>(shown.aborts)}, {"undone", shown.undone_s}});
}

}  // namespace

const Effect aborts{explain_aborts, conclude_aborts};

}  // namespace culprit::analysis
