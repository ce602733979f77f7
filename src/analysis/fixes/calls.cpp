// What if an I/O call or a sleep cost nothing?

#include "analysis/fixes/proposers.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// The blocking calls from one function of the user's.
struct BlockingSite : Group {
  std::map<StackId, Ns> stacks;
  Ns blocked = 0;
  Ns on_sockets = 0;
};

std::vector<BlockingSite> find_blocking_sites(const RunSummary& run) {
  std::map<FunctionId, BlockingSite> by_function;
  for (const CallTotal& one : run.totals.calls) {
    const Call& call = one.call;
    const bool is_cut_off = call.open_ended && call.action != Action::io;
    const FunctionId function = one.blocks() && !is_cut_off ? run.site_function(call.stack) : FunctionId();
    if (!function || run.is_working_sleep(one.time.activity, call.stack)) continue;
    BlockingSite& site = by_function[function];
    site.cost += one.own_time();
    site.count += one.count;
    site.latecomers[one.location] += one.own_time();
    site.objects[call.action == Action::sleep ? ObjectId() : call.object] += one.own_time();
    site.intervals.emplace_back(call.begin, call.end);
    site.stacks[call.stack] += one.own_time();
    site.blocked += one.time.off_core;
    if (call.object && run.trace.objects[call.object].type == ObjectType::socket) site.on_sockets += one.own_time();
  }
  std::vector<BlockingSite> sites;
  sites.reserve(by_function.size());
  for (auto& [function, site] : by_function) sites.push_back(std::move(site));
  return sites;
}

/// When each of the site's calls was. Only the program's own phases need more than the first and the last.
Intervals list_calls(const Trace& trace, const BlockingSite& site) {
  Intervals intervals;
  for (const auto& [id, time] : site.latecomers) {
    for (const Call& call : trace.timelines[id].calls.all()) {
      if (site.stacks.contains(call.stack)) intervals.emplace_back(call.begin, call.end);
    }
  }
  return intervals;
}

Ns time_under_contended_locks(const RunSummary& run, const BlockingSite& site) {
  Ns time = 0;
  for (const auto& [id, lock] : run.totals.locks) {
    for (const auto& [stack, blocking] : lock.blocking)
      time += lock.is_contended && site.stacks.contains(stack) ? blocking : 0;
  }
  return std::min(time, site.cost);
}

/// The waits that the site's calls cause, in all groups.
Group waits_caused(const RunSummary& run, FunctionId function) {
  Group caused;
  for (const auto& [key, group] : run.delay_costs.groups) {
    if (run.is_negligible(group.cost)) continue;
    Ns cost = 0;
    for (const Cause& cause : explain(run.trace, group)) {
      if ((cause.activity == Activity::io || cause.activity == Activity::sleep) &&
          run.site_function(cause.stack) == function)
        cost += cause.time;
    }
    caused.cost += cost;
    for (const auto& [id, time] : group.waiters) caused.waiters[id] += portion(time, cost, group.cost);
    for (const auto& [stack, time] : group.symptoms) caused.symptoms[stack] += portion(time, cost, group.cost);
  }
  return caused;
}

}  // namespace

void propose_calls(const RunSummary& run, std::vector<Candidate>& candidates) {
  std::vector<BlockingSite> sites = find_blocking_sites(run);
  keep_costliest(run, sites);
  for (BlockingSite& site : sites) {
    const StackId cause = heaviest(site.stacks);
    const Group caused = waits_caused(run, run.site_function(cause));
    if (!run.is_negligible(caused.cost)) {
      site.waiters = caused.waiters;
      site.symptoms = caused.symptoms;
    }
    if (!run.trace.episodes.empty()) site.intervals = list_calls(run.trace, site);
    Candidate candidate = candidate_from(run, "call", site);
    candidate.cause = cause;
    if (!candidate.symptom) candidate.symptom = cause;
    const ObjectId object = heaviest(site.objects);
    candidate.object = is_most_of(site.objects[object], site.cost) ? object : ObjectId();
    candidate.lost = run.for_run(site.cost + caused.cost);
    Scale free_calls{{.parts = {Part::call}}};
    for (const auto& [stack, time] : site.stacks) free_calls.what.stacks.insert(stack);
    candidate.fix.emplace_back(free_calls);
    remove_lag(candidate.fix, candidate.waiters);
    // Those that wait for a sleeper may only be waiting for it to end.
    if (!run.profile.contains({Activity::sleep, cause}) && site.on_sockets == 0)
      serve_sooner(run, heaviest(site.latecomers), std::min(site.blocked, caused.cost), candidate.fix);
    candidate.prediction = predict_within(*run.model, candidate.fix, Bound::time_removed, run.for_run(site.cost));
    candidate.measures.merge(Measures{{"in-calls", to_seconds(run.for_run(site.cost))},
                                      {"caused", to_seconds(run.for_run(caused.cost))},
                                      {"blocking-share", ratio(site.blocked, site.cost)},
                                      {"socket-share", ratio(site.on_sockets, site.cost)},
                                      {"under-lock-share", ratio(time_under_contended_locks(run, site), site.cost)},
                                      {"sleeps", run.profile.contains({Activity::sleep, cause}) ? 1 : 0}});
    candidates.push_back(std::move(candidate));
  }
}

}  // namespace culprit::analysis
