// What if a transfer, or work that was started asynchronously, really ran beside the other work?

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// Whether the user's code itself has asked a language's pool for one task's result. A map asks for all of them.
bool awaits_pools_task(const trace::Code& code, StackId stack) {
  const StackId site = code.site(stack);
  while (stack != site && code.caller(stack) != site) stack = code.caller(stack);
  return stack && code.function(code.function_of(stack)).awaits_task;
}

/// How often the team's members were left waiting for something other than a lock.
std::int64_t count_waits_of(const RunSummary& run, TeamId team) {
  std::int64_t count = 0;
  for (const CallTotal& one : run.totals.calls) {
    if (run.teams.id_of[one.location] == team && one.call.action == Action::await && one.waited + one.idle > 0)
      count += one.count;
  }
  return count;
}

}  // namespace

void propose_progress(const RunSummary& run, std::vector<Candidate>& candidates) {
  Group stalled;
  std::map<StackId, Ns> calls;
  for (const auto& [key, group] : run.delay_costs.groups) {
    Ns time = 0;
    for (const auto& [object, part] : group.objects) {
      const StackId call = object ? run.trace.objects[object].stalled_call : StackId();
      if (!call) continue;
      time += part;
      calls[call] += part;
    }
    if (time > 0 && is_most_of(time, total(group.objects))) stalled.merge(group);
  }
  if (run.is_negligible(stalled.cost)) return;
  Candidate candidate = candidate_from(run, "progress", stalled);
  candidate.cause = heaviest(calls);
  for (const ObjectId id : run.trace.objects.ids()) {
    if (run.trace.objects[id].stalled_call) candidate.fix.emplace_back(Unlock{id});
  }
  candidate.prediction = predict(*run.model, candidate.fix);
  candidates.push_back(std::move(candidate));
}

void propose_overlap(const RunSummary& run, std::vector<Candidate>& candidates) {
  const Trace& trace = run.trace;
  Group group;
  for (const CallTotal& one : run.totals.calls) {
    const Call& call = one.call;
    if (call.action != Action::await || !call.object || !is_users(trace.code, call.stack)) continue;
    // An interpreter makes many calls between a hand-over and the wait, so there the workers' own waits must tell.
    const bool is_interpreted = awaits_pools_task(trace.code, call.stack);
    const Ns waited = is_interpreted ? one.waited + one.idle : one.waited_at_once;
    if (waited == 0 || (!is_interpreted && trace.objects[call.object].type != ObjectType::thread &&
                        !has_beneath(trace.code, call.stack, symbols::Role::awaits_future)))
      continue;
    group.cost += waited;
    group.count += one.count;
    group.waiters[one.location] += waited;
    group.symptoms[call.stack] += waited;
  }
  if (run.is_negligible(group.cost) || run.model->cores() < 2) return;
  const LocationId waiter = heaviest(group.waiters);
  group.latecomers = group.waiters;
  Spread spread{.among = {waiter}, .slots = static_cast<int>(run.model->cores_for(waiter))};
  const bool is_interpreted = awaits_pools_task(trace.code, heaviest(group.symptoms));
  for (const LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    const bool is_worker =
        location.process == trace.locations[waiter].process || (is_interpreted && location.creator == waiter);
    if (id != waiter && is_worker && run.teams.works(trace, id)) spread.among.push_back(id);
  }
  // A pool that has been given all its tasks first never waits for the next.
  if (is_interpreted && !is_most_of(count_waits_of(run, run.teams.id_of[spread.among.back()]), group.count)) return;
  // Where several are at work together, they were started together, and waiting for them is a plain join.
  if (spread.among.size() < 2 || ratio(busy_time(run.profile), trace.duration) > 1 + run.settings.no_share) return;
  Candidate candidate = candidate_from(run, "overlap", group);
  candidate.cause = candidate.symptom;
  candidate.measures["load"] = to_seconds(run.for_run(run.teams.summaries[waiter].busy));
  candidate.fix.emplace_back(std::move(spread));
  candidate.prediction = predict_within(*run.model, candidate.fix, Bound::waiting_caused, candidate.lost);
  candidates.push_back(std::move(candidate));
}

}  // namespace culprit::analysis
