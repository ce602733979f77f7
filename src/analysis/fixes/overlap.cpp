// What if a transfer, or work that was started asynchronously, really ran beside the other work?

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {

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
    if (one.waited_at_once == 0 || !call.object || !is_users(trace.code, call.stack)) continue;
    if (trace.objects[call.object].type != ObjectType::thread &&
        !has_beneath(trace.code, call.stack, symbols::Role::awaits_future))
      continue;
    group.cost += one.waited_at_once;
    group.count += one.count;
    group.waiters[one.location] += one.waited_at_once;
    group.symptoms[call.stack] += one.waited_at_once;
  }
  if (run.is_negligible(group.cost) || run.model->cores() < 2) return;
  const LocationId waiter = heaviest(group.waiters);
  group.latecomers = group.waiters;
  Spread spread{.among = {waiter}, .slots = static_cast<int>(run.model->cores_for(waiter))};
  for (const LocationId id : trace.locations.ids()) {
    if (id != waiter && trace.locations[id].process == trace.locations[waiter].process && run.teams.works(trace, id))
      spread.among.push_back(id);
  }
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
