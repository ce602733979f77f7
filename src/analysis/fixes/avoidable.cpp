// What if the program did without some work that is no part of its result?

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// A message that costs less than this to pickle, send and unpickle is small.
constexpr Ns longest_small_message = 200 * microsecond;

/// With less of the work in messages than this, the threads synchronise for something else.
constexpr double least_relaying_share = 0.15;

/// A candidate that removes the computing and the I/O in the stacks that `is_avoidable` picks.
template <class Pick>
std::optional<Candidate> do_without(const RunSummary& run, const char* shape, Pick is_avoidable) {
  Group group;
  Profile profile;
  Fix fix;
  for (const LocationId id : run.trace.locations.ids()) {
    std::map<Activity, Ns> times;
    for (const auto& [item, time] : run.profiles[id]) {
      if (!is_busy(item.activity) || !is_avoidable(item.stack)) continue;
      for (Ns* sum : {&profile[item], &times[item.activity], &group.latecomers[id], &group.cost}) *sum += time;
    }
    for (const auto& [activity, time] : times) {
      fix.emplace_back(Scale{{.activities = {activity}, .parts = {Part::gap}, .locations = {id}},
                             1 - ratio(time, time_in(run.profiles[id], {activity}))});
    }
  }
  if (run.is_negligible(group.cost)) return {};
  Scale free_calls{{.parts = {Part::call}}};
  for (const CallTotal& one : run.totals.calls) {
    if (is_avoidable(one.call.stack)) free_calls.what.stacks.insert(one.call.stack);
  }
  if (!free_calls.what.stacks.empty()) fix.emplace_back(std::move(free_calls));
  Candidate candidate = candidate_from(run, shape, group);
  set_causes(run, excess_of(run.trace.code, profile), candidate);
  candidate.symptom = candidate.cause;
  candidate.fix = std::move(fix);
  return candidate;
}

/// The outermost function inside the site whose result a program could keep, or whose effect it could batch.
std::string avoidable_call(const trace::Code& code, StackId stack) {
  std::string outermost;
  for (StackId at = stack; at != code.site(stack); at = code.caller(at)) {
    if (symbols::has_role(code.name_of(at), symbols::Role::costly_to_repeat)) outermost = code.name_of(at);
  }
  return outermost;
}

/// Threads that relay small messages wake one another, and trade the interpreter's lock, for each one.
void spare_hand_overs(const RunSummary& run, Fix& fix) {
  fix.emplace_back(free_synchronising());
  std::set<ObjectId> locks;
  for (const CallTotal& one : run.totals.calls) {
    if (one.call.action == Action::acquire && one.call.object && run.trace.code.serialises(one.call.stack))
      locks.insert(one.call.object);
  }
  free_locks(run, locks, fix);
}

}  // namespace

void propose_serialising(const RunSummary& run, std::vector<Candidate>& candidates) {
  const trace::Code& code = run.trace.code;
  if (!run.trace.has_cpu_times) return;
  // A worker that is sent a function imports its module, which it would have to do anyway.
  const auto serialises = [&](StackId stack) { return code.serialises(stack) && !is_starting(code, stack); };
  std::optional<Candidate> candidate = do_without(run, "serialising", serialises);
  if (!candidate) return;
  std::map<StackId, Ns> waits;
  std::int64_t messages = 0;
  for (const CallTotal& one : run.totals.calls) {
    if (is_users(code, one.call.stack) && code.function(run.site_function(one.call.stack)).is_managed &&
        one.waited + one.idle > 0)
      waits[one.call.stack] += one.waited + one.idle;
    if (serialises(one.call.stack) && code.name_of(one.call.stack) == "write") messages += one.count;
  }
  // A pool's own threads do the passing, so the user's line is the one that waits for the pool.
  if (!waits.empty() && !is_users(code, candidate->cause)) candidate->symptom = candidate->cause = heaviest(waits);
  remove_lag(candidate->fix, candidate->locations);
  const bool are_small = candidate->lost < run.for_run(messages) * longest_small_message;
  if (are_small && ratio(candidate->lost, run.for_run(busy_time(run.profile))) > least_relaying_share)
    spare_hand_overs(run, candidate->fix);
  candidate->prediction = predict(*run.model, candidate->fix);
  candidate->measures["small"] = are_small ? 1 : 0;
  candidate->measures["count"] = static_cast<double>(run.for_run(messages));
  candidates.push_back(std::move(*candidate));
}

void propose_repeated_calls(const RunSummary& run, std::vector<Candidate>& candidates) {
  const trace::Code& code = run.trace.code;
  if (!run.trace.has_cpu_times) return;
  std::map<std::string, Ns> times;
  for (const auto& [item, time] : run.profile)
    times[avoidable_call(code, item.stack)] += is_busy(item.activity) ? time : 0;
  times.erase("");
  if (times.empty()) return;
  const std::string call = heaviest(times);
  std::optional<Candidate> candidate =
      do_without(run, "repeated", [&](StackId stack) { return avoidable_call(code, stack) == call; });
  if (!candidate) return;
  candidate->words["part"] = call.substr(call.find_first_not_of('_'));
  candidate->prediction = predict(*run.model, candidate->fix);
  candidates.push_back(std::move(*candidate));
}

}  // namespace culprit::analysis
