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

struct Hold {
  Ns end, begin;
  LocationId location;
  StackId stack;
  auto operator<=>(const Hold&) const = default;
};

std::map<ObjectId, std::vector<Hold>> find_holds(const Trace& trace) {
  std::map<ObjectId, std::vector<Hold>> holds;
  for (const trace::Setback& setback : trace.setbacks) holds[setback.object];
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

std::vector<Instance> explain_aborts(const Scene& scene) {
  const Trace& trace = scene.trace;
  const std::map<ObjectId, std::vector<Hold>> holds = find_holds(trace);
  std::vector<Instance> all;
  all.reserve(trace.setbacks.size());
  for (const trace::Setback& setback : trace.setbacks) {
    const std::vector<Hold>& own = holds.at(setback.object);
    // The one that is in the way may also commit just after this has given up.
    const auto first = std::ranges::lower_bound(own, setback.from, {}, &Hold::end);
    const auto last = std::ranges::upper_bound(own, setback.to, {}, &Hold::end);
    const auto share = [&](const Hold& hold) {
      return hold.location == setback.location ? -1
                                               : std::min(hold.end, setback.to) - std::max(hold.begin, setback.from);
    };
    const auto rivals = std::ranges::subrange(first, std::ranges::next(last, 2, own.end()));
    const auto rival = std::ranges::max_element(rivals, {}, share);
    const bool is_sum = setback.lost < setback.to - setback.from;
    const bool has_rival = rival != rivals.end() && share(*rival) >= 0;
    std::set<LocationId> clients;
    for (auto hold = first; hold < last && hold - first < 256; ++hold) clients.insert(hold->location);
    const bool is_queue = !is_sum && has_rival && clients.size() >= queue_length && share(*rival) * 4 < setback.lost;
    Instance& one = all.emplace_back("abort", setback.object, setback.location, setback.stack,
                                     has_rival && !is_sum ? rival->location : setback.peer);
    // In a system that only marks show, the last to commit need have nothing to do with it.
    if (!has_rival && !is_sum && trace.objects[setback.object].type == "transaction") one.by = {};
    if (one.by)
      one.cause = has_rival && !is_sum ? activity_of(trace, one.by, rival->begin, rival->end)
                                       : activity_of(trace, one.by, setback.from, setback.to);
    if (!one.cause && has_rival) one.cause = rival->stack;
    std::tie(one.reason, one.from, one.to, one.cost, one.count) =
        std::tuple(one.by && !is_queue ? conflict : overload, setback.from, setback.to, setback.lost,
                   setback.aborts + setback.handler_calls);
  }
  return all;
}

void conclude_aborts(const Scene& scene, Story& story, std::vector<Candidate>& candidates) {
  diagnosis::Effect& shown = story.shown;
  Ns undone = 0;
  for (const trace::Setback& setback : scene.trace.setbacks) {
    if (setback.object != story.object) continue;
    shown.aborts += scene.for_run(setback.aborts);
    undone += setback.undone;
  }
  std::tie(shown.retries, shown.undone_s) = std::pair(shown.count, to_seconds(scene.for_run(undone)));
  // A lock that is mostly waited for in the usual way stays a lock.
  const auto totals = scene.replay->locks().find(story.object);
  if (scene.is_negligible(story.group.cost) || totals == scene.replay->locks().end() ||
      story.group.cost * 2 < totals->second.waited)
    return;
  // The analysis of waits knows best what the holder was doing, since it has timestamps and follows chains.
  auto candidate = std::ranges::find_if(
      candidates, [&](const Candidate& one) { return one.shape == "lock" && one.object == story.object; });
  if (candidate == candidates.end()) candidate = candidates.insert(candidate, candidate_from(scene, "", story));
  if (candidate->breakdown.empty()) *candidate = candidate_from(scene, "", story);
  candidate->shape = "transaction";
  candidate->fix.free_locks.insert(story.object);
  candidate->gain = scene.replay->gain_of(candidate->fix);
  candidate->words["pattern"] = shown.pattern;
  candidate->measures.insert_or_assign("count", static_cast<double>(shown.retries));
  candidate->measures.merge(Measures{{"aborts", static_cast<double>(shown.aborts)}, {"undone", shown.undone_s}});
}

}  // namespace

const Effect aborts{explain_aborts, conclude_aborts};

}  // namespace culprit::analysis
